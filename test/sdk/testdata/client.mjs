// Holds a two-turn conversation through each provider's own SDK, and calls a tool
// over each MCP transport. It prints the replies as the SDKs decoded them, as JSON
// Lines. Usage: client.mjs BASE_URL
import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk'
import Anthropic from '@anthropic-ai/sdk'
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk'
import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from '@aws-sdk/client-bedrock-runtime'
import { GoogleGenAI } from '@google/genai'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { NodeHttpHandler } from '@smithy/node-http-handler'
import { HttpsProxyAgent } from 'https-proxy-agent'
import { Ollama } from 'ollama'
import OpenAI from 'openai'
import { ResponsesWS } from 'openai/resources/responses/ws'
import { ProxyAgent, setGlobalDispatcher } from 'undici'
import { program } from './tools.mjs'

const base = process.argv[2]
const apiKey = 'made-up-key-0123456789'

// Node does not follow HTTPS_PROXY by itself.
const proxy = process.env.HTTPS_PROXY
const agent = proxy && new HttpsProxyAgent(proxy)
if (proxy) setGlobalDispatcher(new ProxyAgent(proxy))

const ofType = (list, type) => list.filter((x) => x.type === type)
const join = (list, field) => list.map((x) => x[field] ?? '').join('')
const usage = (input, output, cache_read = 0, cache_write = 0) => ({ input, output, cache_read, cache_write })
const resultOf = (call) => `result of ${call.arguments.path}`

async function collect(stream) {
  const all = []
  for await (const x of await stream) all.push(x)
  return all
}

// Each of these returns a function that takes a prompt, or the calls to answer,
// and gives the model's turn.

const anthropic = (client) => (model, stream, messages = []) => async (prompt, calls) => {
  messages.push({ role: 'user', content: prompt ?? calls.map((c) => ({ type: 'tool_result', tool_use_id: c.id, content: resultOf(c) })) })
  const request = { model, messages, max_tokens: 100 }
  const { content, stop_reason, usage: u } = await (stream ? client.messages.stream(request).finalMessage() : client.messages.create(request))
  messages.push({ role: 'assistant', content })
  const [read, written] = [u.cache_read_input_tokens, u.cache_creation_input_tokens]
  return {
    text: join(content, 'text'),
    thinking: join(content, 'thinking'),
    calls: ofType(content, 'tool_use').map(({ id, name, input }) => ({ id, name, arguments: input })),
    stop: stop_reason,
    usage: usage(u.input_tokens + read + written, u.output_tokens, read, written),
  }
}

const openai = new OpenAI({ apiKey, baseURL: `${base}/v1` })

const chat = (model, stream, messages = []) => async (prompt, calls) => {
  messages.push(...(prompt ? [{ role: 'user', content: prompt }] : calls.map((c) => ({ role: 'tool', tool_call_id: c.id, content: resultOf(c) }))))
  const api = openai.chat.completions
  const { choices, usage: u } = await (stream ? api.stream({ model, messages }).finalChatCompletion() : api.create({ model, messages }))
  const { message, finish_reason } = choices[0]
  messages.push(message)
  return {
    text: message.content,
    calls: message.tool_calls?.map(({ id, function: f }) => ({ id, name: f.name, arguments: JSON.parse(f.arguments) })),
    stop: finish_reason,
    usage: usage(u.prompt_tokens, u.completion_tokens, u.prompt_tokens_details.cached_tokens),
  }
}

const overHTTP = (request, stream) => (stream ? openai.responses.stream(request).finalResponse() : openai.responses.create(request))

let socket
function overWebSocket(request) {
  socket ??= new ResponsesWS(openai, { agent, perMessageDeflate: { threshold: 0 } })
  socket.send({ type: 'response.create', ...request })
  return socket.emitted('response.completed').then((e) => e.response)
}

const responses = (send, chained) => (model, stream, history = [], previous_response_id) => async (prompt, calls) => {
  const input = prompt ? [{ role: 'user', content: prompt }] : calls.map((c) => ({ type: 'function_call_output', call_id: c.id, output: resultOf(c) }))
  const { id, output, status, usage: u } = await send(chained ? { model, input, previous_response_id } : { model, input: [...history, ...input] }, stream)
  history.push(...input, ...output)
  previous_response_id = id
  return {
    text: join(ofType(output, 'message').flatMap((m) => m.content), 'text'),
    thinking: join(ofType(output, 'reasoning').flatMap((r) => r.summary), 'text'),
    calls: ofType(output, 'function_call').map((c) => ({ id: c.call_id, name: c.name, arguments: JSON.parse(c.arguments) })),
    stop: status,
    usage: usage(u.input_tokens, u.output_tokens, u.input_tokens_details.cached_tokens, u.input_tokens_details.cache_write_tokens),
  }
}

const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: base } })

const gemini = (model, stream, session = google.chats.create({ model })) => async (prompt, calls) => {
  const message = prompt ?? calls.map((c) => ({ functionResponse: { name: c.name, response: { output: resultOf(c) } } }))
  const chunks = stream ? await collect(session.sendMessageStream({ message })) : [await session.sendMessage({ message })]
  const parts = chunks.flatMap((c) => c.candidates[0].content.parts)
  const { usageMetadata: u, candidates } = chunks.at(-1)
  return {
    text: join(parts.filter((p) => !p.thought), 'text'),
    thinking: join(parts.filter((p) => p.thought), 'text'),
    calls: parts.filter((p) => p.functionCall).map(({ functionCall: c }) => ({ name: c.name, arguments: c.args })),
    stop: candidates[0].finishReason,
    usage: usage(u.promptTokenCount, u.candidatesTokenCount + u.thoughtsTokenCount, u.cachedContentTokenCount),
  }
}

const ollama = (model, stream, messages = []) => async (prompt, calls) => {
  messages.push(...(prompt ? [{ role: 'user', content: prompt }] : calls.map((c) => ({ role: 'tool', tool_name: c.name, content: resultOf(c) }))))
  const reply = new Ollama({ host: base }).chat({ model, messages, stream })
  const lines = stream ? await collect(reply) : [await reply]
  const [said, last] = [lines.map((l) => l.message), lines.at(-1)]
  const tool_calls = said.flatMap((m) => m.tool_calls ?? [])
  messages.push({ role: 'assistant', content: join(said, 'content'), tool_calls })
  return {
    text: join(said, 'content'),
    thinking: join(said, 'thinking'),
    calls: tool_calls.map((c) => c.function),
    stop: last.done_reason,
    usage: usage(last.prompt_eval_count, last.eval_count),
  }
}

// Without a request handler, this client uses HTTP/2.
const aws = new BedrockRuntimeClient({
  region: 'us-east-1',
  endpoint: base,
  credentials: { accessKeyId: 'made-up', secretAccessKey: apiKey },
  ...(proxy && { requestHandler: new NodeHttpHandler({ httpsAgent: agent }) }),
})

async function converseStream(request) {
  const events = await collect((await aws.send(new ConverseStreamCommand(request))).stream)
  const deltas = (index) => events.filter((e) => e.contentBlockDelta?.contentBlockIndex === index).map((e) => e.contentBlockDelta.delta)
  const uses = events.flatMap(({ contentBlockStart: b }) =>
    b ? { toolUse: { ...b.start.toolUse, input: JSON.parse(join(deltas(b.contentBlockIndex).map((d) => d.toolUse), 'input')) } } : [],
  )
  const message = { role: 'assistant', content: [{ text: join(deltas(0), 'text') }, ...uses] }
  return { output: { message }, ...events.at(-2).messageStop, ...events.at(-1).metadata }
}

const converse = (modelId, stream, messages = []) => async (prompt, calls) => {
  messages.push({ role: 'user', content: prompt ? [{ text: prompt }] : calls.map((c) => ({ toolResult: { toolUseId: c.id, content: [{ text: resultOf(c) }] } })) })
  const { output, stopReason, usage: u } = await (stream ? converseStream({ modelId, messages }) : aws.send(new ConverseCommand({ modelId, messages })))
  messages.push(output.message)
  const [read, written] = [u.cacheReadInputTokens, u.cacheWriteInputTokens]
  return {
    text: join(output.message.content, 'text'),
    calls: output.message.content.flatMap(({ toolUse: c }) => (c ? { id: c.toolUseId, name: c.name, arguments: c.input } : [])),
    stop: stopReason,
    usage: usage(u.inputTokens + read + written, u.outputTokens, read, written),
  }
}

const direct = anthropic(new Anthropic({ apiKey, baseURL: base }))
const authClient = { getRequestHeaders: () => new Headers({ authorization: `Bearer ${apiKey}` }) }
const clients = {
  anthropic: ['anthropic', direct],
  'anthropic-retried': ['anthropic', direct],
  bedrock: ['anthropic', anthropic(new AnthropicBedrock({ awsRegion: 'us-east-1', baseURL: base, apiKey }))],
  vertex: ['anthropic', anthropic(new AnthropicVertex({ region: 'us-east5', projectId: 'p', baseURL: `${base}/v1`, authClient }))],
  converse: ['bedrock', converse],
  chat: ['openai', chat],
  'chat-retried': ['openai', chat],
  responses: ['openai', responses(overHTTP, false)],
  chained: ['openai', responses(overHTTP, true)],
  websocket: ['openai', responses(overWebSocket, true)],
  gemini: ['gemini', gemini],
  ollama: ['ollama', ollama],
}

for (const [name, [provider, open]] of Object.entries(clients)) {
  for (const stream of name === 'websocket' ? [true] : [false, true]) {
    const model = `${stream ? 'flowing' : 'whole'}-${name}`
    const ask = open(model, stream)
    const first = await ask(`Hello, ${model}.`)
    for (const turn of [first, await ask(null, first.calls)]) {
      console.log(JSON.stringify({ kind: 'model', target: model, provider, ...turn }))
    }
  }
}
socket.close()
aws.destroy()

for (const transport of [
  new StreamableHTTPClientTransport(new URL('/mcp', base)),
  new StreamableHTTPClientTransport(new URL('/stateless', base)),
  new SSEClientTransport(new URL('/sse', base)),
  new StdioClientTransport({ command: process.execPath, args: [program] }),
]) {
  const client = new Client({ name: 'test', version: '1' })
  await client.connect(transport)
  const call = { name: 'shout', arguments: { text: 'hello' } }
  const { content } = await client.callTool(call)
  console.log(JSON.stringify({ kind: 'mcp', target: call.name, server: client.getServerVersion().name, arguments: call.arguments, text: join(content, 'text') }))
  await client.close()
}
