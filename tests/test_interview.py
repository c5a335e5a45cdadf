"""The interview, through its server and through its page in a real browser."""

import contextlib
import http.client
import json
import threading
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from interviews import CHROMIUM, chromium, expect, fill, served, settle
from scipy import stats

import credo
from credo.app.fits import Fits
from credo.app.forms import Change, entry_of, form_of
from credo.app.ledger import Ledger, StaleError
from credo.app.server import serve
from credo.app.wording import Wording
from credo.cli.inputs import load_model, load_questions

MODEL = """
import numpy as np, numpyro, numpyro.distributions as dist, credo

class Shoots(credo.Model):
    def __init__(self):
        self.light = np.array([2.0, 6.5])

    def call(self):
        mean = numpyro.sample("mean", dist.Normal(credo.hyper("m"), credo.hyper("s", lower=0)))
        length = numpyro.sample("length", dist.Normal(mean, 3).expand([2]))
        numpyro.deterministic("inches", length / 2.54)
        numpyro.deterministic("both", length.mean())

questions = [
    credo.Quantiles("length[0]", [10, 50, 90], name="Length of a shoot", unit="cm"),
    credo.Quantiles("mean", [25, 75], name="Average length", unit="cm"),
    credo.Interval("both", prob=0.9, name="<b>Two</b> shoots"),
]
"""
CURE = """
class Cure(Shoots):
    def call(self):
        b = numpyro.sample("b", dist.Normal(credo.hyper("m"), 1))
        odds = numpyro.deterministic("odds", b * self.light)
        numpyro.sample("cured", dist.Bernoulli(logits=odds))
"""
SCRIPT = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    (path := tmp_path_factory.mktemp("model") / "shoots.py").write_text(MODEL)
    return f"{path}:Shoots"


@pytest.fixture(scope="module")
def server(address, tmp_path_factory):
    sheet = tmp_path_factory.mktemp("interview") / "answers.csv"
    with served(address, sheet) as (_, url):
        yield url, sheet


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium is on the path")
    with chromium() as found:
        yield found


@pytest.fixture
def visit(browser):
    """Opens pages, which must neither fail nor ask anything of another host."""
    faults = []

    def opened(url, **settings):
        page = stack.enter_context(browser.new_context(**settings)).new_page()
        host = urlsplit(url).hostname
        page.on("pageerror", faults.append)
        page.on("dialog", lambda d: d.accept() if d.type == "beforeunload" else faults.append(d))
        page.on("request", lambda r: host in r.url or faults.append(r.url))
        page.goto(url)
        return page

    with contextlib.ExitStack() as stack:
        yield opened
    assert faults == []


def said_by(expert, sheet):
    return {j.name: j for j in credo.read_judgements(sheet, unanswered=True) if j.expert == expert}


def implied(page):
    cells = page.locator("#numbers tbody tr").first.locator("td").all_inner_texts()
    return [float(cell.removesuffix("%")) for cell in cells]


def call(url, path, body=None, **headers):
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc)) as connection:
        headers = {"Content-Type": "application/json"} | headers
        target = path if path.startswith("/") else parts.path + path
        connection.request("GET" if body is None else "POST", target, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def change_of(url, expert, **fields):
    key = json.loads(call(url, "api/interview")[1])["questions"][0]["key"]
    now = json.loads(call(url, f"api/answers?{urlencode({'expert': expert})}")[1])
    answer = {"kind": "quantiles", "asked": [0.1, 0.9], "said": [10, 30]}
    return json.dumps(
        {"expert": expert, "key": key, "revision": now["revision"], "answer": answer} | fields
    )


def test_answering_by_keyboard_refits_reads_back_and_undoes(server, visit):
    url, sheet = server
    page = visit(url)
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type("A\n")
    expect(page.locator("#scope")).to_contain_text("One case")
    for key in ["Tab", "Tab", "Tab", "Tab", "1", "2", "Tab", "2", "0", "Tab", "2", "8", "Enter"]:
        page.keyboard.press(key)
    settle(page)
    assert said_by("A", sheet)["Length of a shoot"].values.tolist() == [12, 20, 28]
    assert implied(page) == pytest.approx([12, 20, 28], abs=0.51)
    words = page.locator("#consequence strong").inner_text().split()
    assert words[:7] == ["About", "1", "in", "20", "would", "be", "above"]
    assert float(words[7]) == pytest.approx(stats.norm(20, 8 / 1.2816).ppf(0.95), abs=1)
    expect(page.locator("#next button")).to_be_visible()

    slider = page.get_by_label("A 1 in 10 chance it is above, by dragging")
    slider.press("End")
    settle(page)
    assert said_by("A", sheet)["Length of a shoot"].values.tolist() == [12, 20, 36]
    assert implied(page)[2] > 29
    page.reload()
    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator("#editor .number").last).to_have_value("28")
    settle(page)
    assert said_by("A", sheet)["Length of a shoot"].values.tolist() == [12, 20, 28]

    page.get_by_role("button", name="No", exact=True).click()
    page.keyboard.type("31,5\n")
    expect(page.locator("#editor .number")).to_have_count(4)
    assert said_by("A", sheet)["Length of a shoot"].values.tolist() == [12, 20, 28, 31.5]
    for typed, cause in [(5, "must rise"), ("1,250", "two ways"), ("tall", "not a number")]:
        fill(page, [12, typed])
        expect(page.locator("#problem")).to_contain_text(cause)
        expect(page.locator("#status")).to_have_text("Not saved yet")
    page.get_by_role("button", name="Average length: open").click()
    expect(page.locator("#alert")).to_contain_text("was not saved")
    page.set_viewport_size({"width": 900, "height": 700})
    page.locator("#questions button").first.click()
    chart, numbers = (page.locator(part) for part in ("#chart svg >> nth=0", "#numbers"))
    expect(numbers).to_be_visible()
    box = chart.bounding_box()
    assert box["y"] + 200 < box["y"] + box["height"] <= numbers.bounding_box()["y"] + 1
    assert box["width"] == pytest.approx(numbers.bounding_box()["width"], abs=2)


def test_chips_chances_conflicts_and_notes_on_a_tablet(server, visit):
    url, sheet = server
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True}
    page = visit(f"{url}?{urlencode({'expert': SCRIPT})}", **tablet)
    page.get_by_role("button", name="Chips").tap()
    fill(page, [0, 50])
    for column, height in [(2, 2), (3, 8), (4, 8), (5, 2)]:
        page.locator(".stack").nth(column).locator("span").nth(height - 1).tap()
    page.fill("#note", f"=1+1 {SCRIPT}")
    settle(page)
    chips = said_by(SCRIPT, sheet)["Length of a shoot"]
    assert chips.chips.tolist() == [0, 0, 2, 8, 8, 2, 0, 0, 0, 0]
    assert (chips.edges.tolist(), chips.note) == ([*range(0, 51, 5)], f"=1+1 {SCRIPT}")
    assert implied(page)[2:6] == pytest.approx([10, 40, 40, 10], abs=3)
    expect(page.locator("#conflicts")).to_be_hidden()
    fill(page, [0, 100])
    settle(page)
    assert said_by(SCRIPT, sheet)["Length of a shoot"].chips.tolist() == [0, 10, 10, *[0] * 7]
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("#editor .number").last).to_have_value("50")

    page.get_by_role("button", name="Average length: open").tap()
    expect(page.locator("#scope")).to_contain_text("Not one case")
    page.get_by_role("button", name="A chance").tap()
    fill(page, [40, "", 60])
    settle(page)
    assert said_by(SCRIPT, sheet)["Average length"].prob == 0.6
    expect(page.locator("#conflicts")).to_contain_text("Average length: you said 60%. Without that")
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    assert page.locator("body img, body b").count() == 0


def test_two_tabs_cannot_overwrite_each_other(server, visit):
    url, sheet = server
    one, other = visit(f"{url}?expert=B"), visit(f"{url}?expert=b")
    other.locator("#editor .number").first.fill("1")
    fill(one, [10, 20, 30])
    settle(one)
    other.keyboard.press("Enter")
    expect(other.locator("#alert")).to_contain_text("another window")
    assert said_by("B", sheet)["Length of a shoot"].values.tolist() == [10, 20, 30]
    other.get_by_role("button", name="Show those answers").click()
    expect(other.locator("#editor .number").first).to_have_value("10")


def test_a_killed_server_loses_nothing_and_the_analyst_downloads(address, visit, tmp_path):
    sheet = tmp_path / "answers.csv"
    with served(address, sheet) as (process, url):
        page = visit(f"{url}?expert=A")
        fill(page, [12, 20, 28])
        expect(page.locator("#status")).to_have_text("Saved")
        process.kill()
        process.wait()
        fill(page, [11])
        expect(page.locator("#alert")).to_contain_text("not saved")
    with served(address, sheet) as (_, url):
        page = visit(url)
        page.get_by_role("link", name="A", exact=True).click()
        page.locator("#questions button").first.click()
        expect(page.locator("#editor .number").first).to_have_value("12")
        assert call(url, "api/answers", change_of(url, SCRIPT, note=SCRIPT))[0] == 200
        page.goto(f"{url}analyst.html")
        expect(page.locator(".columns > div")).to_have_count(2)
        expect(page.locator("#answers q")).to_have_text(SCRIPT)
        assert page.locator("body img").count() == 0
        files = []
        for name in ("sheet", "result", "report"):
            with page.expect_download(timeout=120_000) as download:
                page.get_by_role("button", name=f"Download the {name}").click()
            files.append(Path(download.value.path()))
    assert files[0].read_bytes() == sheet.read_bytes()
    learned = credo.load(files[1]).experts["A"].hyperparameters
    assert learned == pytest.approx({"m": 20, "s": ((8 / 1.2816) ** 2 - 9) ** 0.5}, rel=0.02)
    assert "&lt;img src=x" in files[2].read_text()
    assert SCRIPT not in files[2].read_text()


def test_refusals_change_nothing(server):
    url, sheet = server
    before, change, token = sheet.read_bytes(), change_of(url, "C"), urlsplit(url).path
    for path in ("/", "/api/interview", f"{token[:-2]}/", f"{token[:-1]}x/", "/%C3%A9/"):
        assert call(url, path)[0] == 403
    assert call(url, "/wrong/api/answers", change)[0] == 403
    for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
        assert call(url, "api/answers", change, Origin=origin)[0] == 403
    assert call(url, "api/answers", change, Host="example.org")[0] == 403
    assert call(url, "api/answers", change + " " * 2**16)[0] == 413
    assert call(url, "api/answers", b"0\r\n\r\n", **{"Transfer-Encoding": "chunked"})[0] == 411
    assert call(url, "../ledger.py")[0] == call(url, "%2e%2e/ledger.py")[0] == 404
    assert call(url, "download/other.csv")[0] == 422
    assert call(url, "api/answers", change_of(url, "C", revision="old"))[0] == 409
    falling = {"kind": "quantiles", "asked": [0.1, 0.9], "said": [3, 1]}
    for fields in [
        {"key": "y"},
        {"target": "mean"},
        {"note": "a\0b"},
        {"note": "\ud800"},
        {"answer": falling},
        {"answer": falling | {"said": [1, None]}},
        {"answer": falling | {"said": [1, float("inf")]}},
        {"answer": falling | {"kind": "correlation"}},
    ]:
        status, body = call(url, "api/answers", change_of(url, "C", **fields))
        assert (status, list(json.loads(body))) == (422, ["error"]), fields
    assert call(url, "api/answers", "[" * 60_000)[0] in (400, 422)
    assert sheet.read_bytes() == before
    assert call(url, "api/answers", change, Origin=f"http://{urlsplit(url).netloc}")[0] == 200


@pytest.fixture
def ledger(address, tmp_path):
    model = load_model(address, None)
    return Ledger(tmp_path / "answers.csv", model, [credo.Quantiles("mean", [25, 75])])


def put(ledger, expert, values):
    key, question = next(iter((before := ledger.read()).questions.items()))
    entry = values and question.with_answer(values)
    return ledger.change(expert, key, entry, before.revision(expert)).revision(expert)


def test_a_slow_fit_never_stands_for_newer_answers(address, ledger, monkeypatch):
    has_begun, may_end, elicit = threading.Event(), threading.Event(), credo.elicit

    def slow(*arguments, **settings):
        has_begun.set()
        assert may_end.wait(60)
        return elicit(*arguments, **settings)

    monkeypatch.setattr(credo, "elicit", slow)
    fits, old = Fits(load_model(address, None), ledger, 0), put(ledger, "A", [1, 2])
    (thread := threading.Thread(target=fits.pictures, args=["A", old])).start()
    assert has_begun.wait(60)
    new = put(ledger, "A", [50, 60])
    may_end.set()
    (picture,) = fits.pictures("A", new).values()
    thread.join()
    assert picture["implied"] == pytest.approx([50, 60], abs=0.1)
    with pytest.raises(StaleError):
        fits.pictures("A", old)


def test_a_sheet_from_elsewhere_is_resumed_and_kept(ledger):
    foreign = "Target;25%;75%;mean;Expert;Room\nMEAN;1,5;2;1,7;A;north\nboth;0;4;;;\n"
    ledger.path.write_text(foreign)
    put(ledger, "B", [3, 4])
    put(ledger, "B", None)
    (copy,) = ledger.path.parent.glob("*.before-*")
    assert copy.read_text() == foreign
    kept = [(j.expert, form_of(j)["said"]) for j in credo.read_judgements(ledger.path)]
    assert kept == [("A", [1.7, None]), ("A", [1.5, 2]), (None, [0, 4])]
    assert len(ledger.read().fitted_for("B")) == 1
    ledger.path.write_text("half-edited")
    with pytest.raises(credo.InputError):
        put(ledger, "B", [3, 4])
    assert ledger.path.read_text() == "half-edited"


def test_what_is_acknowledged_is_what_was_sent(ledger):
    printable = st.characters(exclude_categories=["Cc", "Cs"])
    texts = st.text(printable | st.sampled_from("=;,\"'-@"), min_size=1, max_size=20)
    rising = st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=2, unique=True).map(sorted)
    answers = rising.flatmap(
        lambda ends: st.sampled_from(
            [
                {"kind": "quantiles", "asked": [0.1, 0.9], "said": ends},
                {"kind": "probability", "asked": [None, ends[1]], "said": [0.07]},
                {"kind": "chips", "asked": [None, *ends], "said": [0, 3]},
                {"kind": "interval", "asked": [0.9], "said": ends},
                {"kind": "moments", "asked": [], "said": [ends[0], None]},
            ]
        )
    )

    @given(texts.map(str.strip).filter(bool), texts.map(str.strip), answers)
    def check(expert, note, answer):
        ((key, question),) = (before := ledger.read()).questions.items()
        expert = before.spelled(expert)
        sent = Change(
            expert=expert, key=key, revision=before.revision(expert), answer=answer, note=note
        )
        kept = ledger.change(expert, key, entry_of(sent, question, None), sent.revision).of(expert)[
            key
        ]
        assert (form_of(kept), kept.note or "") == (answer, note)

    check()


def test_wording_tells_one_case_from_an_average(address):
    asked = [
        credo.Quantiles(target, [0.5]) for target in ("length[1]", "inches[0]", "mean", "both")
    ]
    words = list(map(Wording(load_model(address, None), asked).of, asked))
    assert [each["scope"] for each in words] == ["case", "case", "truth", "truth"]
    assert (words[0]["heading"], words[0]["setting"]) == ("length, number 2", "light is 6.5")


def test_generated_questions_suit_a_lay_person(tmp_path):
    (file := tmp_path / "cure.py").write_text(MODEL.split("questions")[0] + CURE)
    model = load_model(f"{file}:Cure", None)
    asked = load_questions(None, model, f"{file}:Cure", is_for_lay_people=True)
    words = [(each["setting"], each["is_binary"]) for each in map(Wording(model, asked).of, asked)]
    assert words == [
        ("light is 2", True),
        ("light is 6.5", True),
        ("light is 2", False),
        ("light is 6.5", False),
    ]


@pytest.mark.parametrize(
    ("name", "host", "target", "cause"),
    [
        ("a.csv", "0.0.0.0", "mean", "every address"),
        ("a.xlsx", "127.0.0.1", "mean", "CSV"),
        ("a.csv", "127.0.0.1", lambda mean: np.exp(mean), "deterministic"),
        ("a.csv", "127.0.0.1", "height", "no site"),
    ],
)
def test_what_cannot_be_served(address, tmp_path, name, host, target, cause):
    settings = {"title": None, "host": host, "port": 0, "seed": 0, "announce": pytest.fail}
    with pytest.raises(credo.InputError, match=cause):
        serve(
            load_model(address, None), [credo.Quantiles(target, [0.5])], tmp_path / name, **settings
        )
    assert not list(tmp_path.iterdir())
