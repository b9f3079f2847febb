from formats.spans import request, semconv, spans_of

LOG = [request(span) for span in spans_of(semconv)]
SHORT = LOG[:1]
