"""The benchmark's job done with LangGraph, through LangChain's create_agent."""

import os
from contextlib import nullcontext

import job
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import SecretStr


def main() -> None:
    model = ChatOpenAI(model=job.MODEL, base_url=job.URL, api_key=SecretStr(job.KEY), streaming=True)
    database = os.environ.get("BENCH_DATABASE")
    configs = [
        RunnableConfig(configurable={"thread_id": prompt}, recursion_limit=2 * job.MAX_TURNS, max_concurrency=len(job.PROMPTS) + 1)
        for prompt in job.PROMPTS
    ]
    with SqliteSaver.from_conn_string(database) if database else nullcontext() as checkpointer:
        agent = create_agent(model, tools=[job.look_up], system_prompt=job.SYSTEM, checkpointer=checkpointer)
        for state in agent.batch([{"messages": [{"role": "user", "content": prompt}]} for prompt in job.PROMPTS], configs):
            print(state["messages"][-1].content)


if __name__ == "__main__":
    main()
