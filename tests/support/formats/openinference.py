from formats.spans import openinference, request, spans_of

LOG = [request(span) for span in spans_of(openinference)]
SHORT = LOG[:1]
