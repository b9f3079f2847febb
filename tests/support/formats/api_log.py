from formats import chat
from logs import chat_log

LOG = chat_log(chat.LOG)
SHORT = LOG[:1]
