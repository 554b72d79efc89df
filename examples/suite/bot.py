"""A stand-in for your application: a function from a case's input to its answer."""

REPLIES = {
    "open": "We are open 9 to 5, Monday to Friday.",
    "refund": "Yes, within 30 days, with your receipt.",
    "shipping": "$4.90",
}


def answer(question: str) -> str | dict:
    if "order" in question:
        return {"output": "It has shipped.", "tool_calls": ["find_order"]}
    topic = next((topic for topic in REPLIES if topic in question), None)
    return REPLIES.get(topic, "I am sorry to hear that. Shall I pass you to a colleague?")
