"""Builders of logged exchanges with Anthropic, OpenAI's Responses API and Gemini."""

GEMINI_URL = "https://gemini.invalid/v1beta/models/gemini-2.5-pro:generateContent?key=AIzaMadeUpKey"


def anthropic(number, messages, content, response=(), **settings):
    answer = {"id": f"msg_{number}", "type": "message", "content": content, "usage": {"input_tokens": 50 * number}}
    request = {"model": "claude-opus-4-6", "messages": messages, **settings}
    return {"request": request, "response": answer | dict(response)}


def openai(number, given, output, response=(), model="gpt-5.6", **settings):
    answer = {"id": f"resp_{number}", "object": "response", "output": output, "usage": {"input_tokens": 20 * number}}
    return {"request": {"model": model, "input": given, **settings}, "response": answer | dict(response)}


def turn(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def candidate(*parts, **facts):
    return {"candidates": [{"content": turn("model", *parts)}], **facts}


def gemini(contents, answer, url=GEMINI_URL, status=200, **settings):
    request = {"url": url, "method": "POST", "body": {"contents": contents, **settings}}
    return {"request": request, "response": {"status_code": status, "body": answer}}
