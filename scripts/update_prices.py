#!/usr/bin/env python3
"""Writes rota's table of models' prices and sizes from LiteLLM's.

Usage: python3 -m pip download --no-deps --dest /tmp/litellm litellm
       scripts/update_prices.py /tmp/litellm/litellm-*.whl

The package is only read, never installed or run. Read the diff before you commit it.
"""

import json
import math
import re
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

SOURCE = "litellm/model_prices_and_context_window_backup.json"
TARGET = Path(__file__).parents[1] / "crates/rota-core/src/budget/prices/table.rs"

# rota finds a price by the model's name alone, so the names under which people serve open weights
# themselves are left out.
NAMES = {
    "openai": r"(gpt-|o)\d.*",
    "anthropic": r"claude-.*",
    "gemini": r"gemini-(\d.*|.*-latest)",
    "deepseek": r"deepseek-(flash|v[4-9].*)",
    "mistral": r"\w+stral-.*latest",
    "xai": r"grok-\d[\d.]*(-latest)?",
}
# These have costs other than tokens of text.
OTHER_KINDS = re.compile(r"audio|search|image|computer-use")
DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8})$")

INPUTS = ["input_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost"]
OUTPUT = "output_cost_per_token"
TIERS = ["flex", "priority", "ultrafast"]
EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]

HEADER = """\
//! Written by `scripts/update_prices.py` on {date}. Run that instead of editing this file.
//!
//! The figures are from the table of models in LiteLLM {version} (https://github.com/BerriAI/litellm),
//! copyright Berri AI, under the MIT licence.

use super::{{KnownModel, Surcharge, row}};

#[rustfmt::skip]
pub(super) const MODELS: &[(&str, KnownModel)] = &[
"""


def dollars(entry: Entry) -> list[float]:
    plain = entry[INPUTS[0]]
    cached, written = (entry.get(field) or plain for field in INPUTS[1:])
    output = max(entry[OUTPUT], entry.get("output_cost_per_reasoning_token", 0))
    return [round(cost * 1e6, 6) for cost in (plain, cached, max(written, plain), output)]


def percent(entry: Entry, fields: list[str], suffix: str) -> int | None:
    """The highest of the prices with this suffix, each as a percentage of its standard price."""
    given = [field for field in fields if entry.get(field) and field + suffix in entry]
    ratios = [entry[field + suffix] / entry[field] for field in given]
    return math.ceil(round(max(ratios) * 100, 6)) if ratios else None


def surcharge(entry: Entry) -> str:
    for field in entry:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field):
            on_input, on_output = (percent(entry, it, found[1]) or 100 for it in (INPUTS, [OUTPUT]))
            percents = f"input: {on_input}, output: {on_output}"
            return f"Some(Surcharge {{ above: {found[2]}_000, {percents} }})"
    return "None"


def efforts(entry: Entry) -> list[str]:
    is_anthropic = entry["litellm_provider"] == "anthropic"
    if not entry.get("supports_output_config" if is_anthropic else "supports_reasoning"):
        return []
    flags = {effort: entry.get(f"supports_{effort}_reasoning_effort") for effort in EFFORTS}
    if is_anthropic or (entry["litellm_provider"] == "openai" and set(flags.values()) != {None}):
        usual = ["low", "medium", "high"]
        return [it for it, flag in flags.items() if flag or (flag is None and it in usual)]
    # Where the source does not say, the provider is left to refuse an effort.
    return list(entry.get("reasoning_effort_levels", EFFORTS))


def regions(entry: Entry) -> dict[str, int | None]:
    places = ["eu", "us"]
    at_openai = {it: entry.get(f"regional_processing_uplift_multiplier_{it}") for it in places}
    factors = at_openai | entry.get("provider_specific_entry", {})
    return {place: round(factors[place] * 100) for place in places if factors[place]}


def pairs(percents: dict[str, int | None]) -> str:
    return "&[" + ", ".join(f'("{name}", {it})' for name, it in percents.items() if it) + "]"


def row(entry: Entry) -> str:
    sizes = f"{entry['max_input_tokens']:_}, {entry['max_output_tokens']:_}"
    tiers = {tier: percent(entry, [*INPUTS, OUTPUT], f"_{tier}") for tier in TIERS}
    changes = f"{surcharge(entry)}, {pairs(tiers)}, {pairs(regions(entry))}"
    return f"row({dollars(entry)}, {sizes}, &{json.dumps(efforts(entry))}, {changes})"


def is_wanted(name: str, entry: Entry) -> bool:
    pattern = NAMES.get(entry.get("litellm_provider", ""))
    needed = [INPUTS[0], OUTPUT, "max_input_tokens", "max_output_tokens"]
    return (
        bool(pattern and re.fullmatch(pattern, name) and not OTHER_KINDS.search(name))
        and entry.get("mode") in ("chat", "responses")
        and all(entry.get(field) for field in [*needed, "supports_function_calling"])
    )


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        source: dict[str, Entry] = json.loads(archive.read(SOURCE))
    named = ((key.split("/", 1)[-1], entry) for key, entry in source.items())
    models = {name: entry for name, entry in named if is_wanted(name, entry)}
    text = HEADER.format(date=datetime.now(UTC).date(), version=wheel.name.split("-")[1])
    for name, entry in sorted(models.items()):
        # A dated snapshot needs a row only if it costs something else than its model.
        undated = models.get(DATE.sub("", name), entry)
        if undated is entry or dollars(undated) != dollars(entry):
            text += f'    ("{name}", {row(entry)}),\n'
    TARGET.write_text(text + "];\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
