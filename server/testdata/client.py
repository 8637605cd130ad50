"""Uses the agent through OpenAI's Python client. The argument is the base URL."""

import sys

import openai
import pydantic

client = openai.OpenAI(base_url=sys.argv[1], api_key="mina")


def ask(text):
    return {"model": "dolgo", "messages": [{"role": "user", "content": text}]}


def fails(kind, action):
    try:
        action()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


class City(pydantic.BaseModel):
    name: str


assert [model.id for model in client.models.list()] == ["dolgo"]
assert client.models.retrieve("dolgo").owned_by == "dolgo"

answer = client.chat.completions.create(**ask("안녕"), temperature=0)
assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("re: 안녕", "stop"), answer
assert answer.usage.total_tokens > 0, answer

with client.chat.completions.stream(**ask("안녕"), stream_options={"include_usage": True}) as stream:
    answer = stream.get_final_completion()
assert answer.choices[0].message.content == "re: 안녕" and answer.usage.total_tokens > 0, answer

assert client.chat.completions.parse(**ask("city"), response_format=City).choices[0].message.parsed == City(name="Seoul")

assert "no such luck" in fails(openai.InternalServerError, lambda: client.chat.completions.create(**ask("fail")))
assert "no such luck" in fails(openai.APIError, lambda: list(client.chat.completions.create(**ask("fail"), stream=True)))
fails(openai.AuthenticationError, client.with_options(api_key="wrong").models.list)
