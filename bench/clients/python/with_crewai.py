"""The benchmark's job done with a CrewAI crew of one."""

from concurrent.futures import ThreadPoolExecutor

import job
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

# CrewAI summarises the history at 8,000 tokens unless it knows that the model takes more.
MODEL: str = "gpt-4.1"


def run(prompt: str) -> str:
    model = LLM(model=MODEL, provider="openai", base_url=job.URL, api_key=job.KEY, stream=True)
    agent = Agent(
        role="Reader",
        goal="Read the manual.",
        backstory=job.SYSTEM,
        llm=model,
        tools=[tool("look_up")(job.look_up)],
        max_iter=job.MAX_TURNS,
    )
    task = Task(description=prompt, expected_output="What the manual says.", agent=agent)
    return str(Crew(agents=[agent], tasks=[task]).kickoff())


def main() -> None:
    with ThreadPoolExecutor(len(job.PROMPTS)) as pool:
        print("\n".join(pool.map(run, job.PROMPTS)))


if __name__ == "__main__":
    main()
