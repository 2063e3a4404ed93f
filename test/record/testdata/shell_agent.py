"""An agent that runs the model's shell commands, and sends it what they print."""

import json
import subprocess
import urllib.request

shell = {"name": "shell", "parameters": {"properties": {"command": {"type": "string"}}}}
messages = [{"role": "user", "content": "Look around."}]
while True:
    body = {"model": "gpt-5", "messages": messages, "tools": [{"type": "function", "function": shell}]}
    request = urllib.request.Request("https://api.openai.com/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"})
    message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(message)
    if not message.get("tool_calls"):
        break
    for call in message["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        output = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output.decode(errors="replace")})
