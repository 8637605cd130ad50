// Uses the agent through OpenAI's TypeScript client. The arguments are the base URL and the
// folder that holds node_modules.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";

const [baseURL, tools] = process.argv.slice(2);
const { OpenAI } = createRequire(join(tools, "package.json"))("openai");
const client = new OpenAI({ baseURL, apiKey: "mina" });
const ask = (content) => ({ model: "dolgo", messages: [{ role: "user", content }] });

assert.deepEqual((await client.models.list()).data.map((model) => model.id), ["dolgo"]);

let answer = await client.chat.completions.create(ask([{ type: "text", text: "안녕" }]));
assert.equal(answer.choices[0].message.content, "re: 안녕");

answer = await client.chat.completions.stream({ ...ask("안녕"), stream_options: { include_usage: true } }).finalChatCompletion();
assert.equal(answer.choices[0].message.content, "re: 안녕");
assert.equal(answer.choices[0].finish_reason, "stop");
assert.ok(answer.usage.total_tokens > 0);

await assert.rejects(client.chat.completions.create(ask("fail")), /no such luck/);
await assert.rejects(client.chat.completions.stream(ask("fail")).finalChatCompletion(), /no such luck/);
await assert.rejects(new OpenAI({ baseURL, apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
