"""Every tool's name and title.

The file of that name holds a function of that name, whose docstring the agent reads, and its `HINTS`.
"""

TOOLS = {
    "review": "Review a change",
    "counter_read": "Counter-read a plan or a change",
    "trim": "Debate what to add to and cut from the agent instructions",
    "debate": "Have seats argue a question while the user steers",
    "show": "Wait for a case and read it",
    "answer": "Reply for a waiting seat",
    "mark": "Mark what became of a finding or an objection",
    "channel": "Read, post or wait in a channel",
    "audit": "Audit the paperwork",
}
