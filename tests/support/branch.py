"""A branch with a bug that has callers in two files, and what seats say of it."""

from support.seats import claim, every, finds

BASE = {
    "pay.py": "def charge(amount):\n    return amount\n",
    "shop.py": "from pay import charge\n\n\ndef buy(price):\n    return charge(price)\n",
    "admin.py": "from pay import charge\n\n\ndef bill(fee):\n    return charge(fee)\n",
}
SIGNATURE = "def charge(amount, currency):"
CHANGE = {"pay.py": f"{SIGNATURE}\n    return amount, currency\n"}
SHOP_FIX = {"shop.py": BASE["shop.py"].replace("charge(price)", 'charge(price, "EUR")')}
ADMIN_FIX = {"admin.py": BASE["admin.py"].replace("charge(fee)", 'charge(fee, "EUR")')}
BUG = claim(
    SIGNATURE, "pay.py", title="Callers break", severity="blocker", reason="`charge` needs a currency."
)
RAISES = {"review": finds(BUG)}
CONFIRMS = {"cross": every("agree", "return charge(fee)")}


def start(repo):
    repo.commit(BASE)
    repo.git("switch", "-c", "work")
    repo.commit(CHANGE)
    return repo
