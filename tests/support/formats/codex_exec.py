READ = {"id": "item_0", "type": "command_execution", "command": "/bin/bash -lc 'cat notes.md'"}
LOG = [
    {"type": "thread.started", "thread_id": "01900000-0000-7000-8000-0000000000e1"},
    {"type": "turn.started"},
    {"type": "item.started", "item": READ | {"aggregated_output": "", "status": "in_progress"}},
    {"type": "item.completed", "item": READ | {"aggregated_output": "buy milk", "exit_code": 0, "status": "completed"}},
    {"type": "item.completed", "item": {"id": "item_1", "type": "agent_message", "text": "It says to buy milk."}},
    {"type": "turn.completed", "usage": {"input_tokens": 2100, "cached_input_tokens": 900, "output_tokens": 18}},
]
SHORT = LOG[:4]
