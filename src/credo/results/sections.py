"""Show a result's titled sections in a terminal or a notebook."""

import abc
import html
import textwrap

import pandas as pd

# A table's `attrs` may hold a `footer`.
type Sections = list[tuple[str, str | pd.DataFrame]]


class Summarised(abc.ABC):
    """A result that prints as its sections."""

    @abc.abstractmethod
    def _sections(self) -> Sections: ...

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def as_text(sections: Sections) -> str:
    blocks = []
    for title, body in (section for section in sections if len(section[1])):
        if isinstance(body, str):
            lines = [textwrap.fill(line, 96, subsequent_indent="  ") for line in body.splitlines()]
        else:
            lines = [body.to_string(index=False), *body.attrs.get("footer", "").splitlines()]
        blocks.append(f"{title}\n{textwrap.indent('\n'.join(lines), '  ')}")
    return "\n\n".join(blocks)


def as_html(sections: Sections) -> str:
    blocks = []
    for title, body in (section for section in sections if len(section[1])):
        if isinstance(body, str):
            text = "<br>".join(map(html.escape, body.splitlines()))
        else:
            text = body.to_html(index=False, border=0) + html.escape(body.attrs.get("footer", ""))
        blocks.append(f"<h4>{html.escape(title)}</h4><div>{text}</div>")
    return "\n".join(blocks)
