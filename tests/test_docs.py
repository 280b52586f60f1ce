import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_every_promise_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/safety.md").read_text()))
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            titles = (
                re.findall(r"^#+ (.*)", target.read_text(), re.M)
                if anchor and target.exists()
                else []
            )
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, file, anchor))
    assert broken == []
