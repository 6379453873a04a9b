"""Logical volumes, from `lvs` as a table or as JSON, and from `lvdisplay`."""

import re
from collections.abc import Iterator

from triage.checks.engine import Output
from triage.checks.facts.json_text import rows_in
from triage.core.regex import Regex
from triage.core.values import value_class

LVS = "lvs --reportformat json -o vg_name,lv_name,lv_attr,data_percent,metadata_percent"
_ATTRIBUTES = Regex(r"(?<!\S)(?=\w*-)[a-zA-Z-][wrR-][acilnACILN-][m-][a-zA-Z-]{2,6}(?!\S)")  # old ones are short
_PERCENT = Regex(r"\d{1,3}(?:[.,]\d\d?)?")
_SIZE = Regex(r"[\d.,]++[a-zA-Z]")
DISPLAYED_POOL = r"^ *+Allocated pool data"
_LOST_DRIVE = r"(?:WARNING: )?(?:Couldn't find device with uuid|VG \S++ is missing PV|Device for PV)"
_REMARK = Regex(rf"leaked on lvs|WARNING: Sum of all thin volume sizes|{_LOST_DRIVE}")
_POOL_FLAGS = {"D": "out of data space", "M": "read-only for want of sound metadata", "F": "failed"}


@value_class
class Volume:
    name: str  # after its group's
    attributes: str
    figures: dict[str, str]  # as printed, for data and metadata
    line: str

    @property
    def is_thin_pool(self) -> bool:
        return self.attributes.startswith("t")

    @property
    def is_snapshot(self) -> bool:
        """Of the kind that has a fixed room for changes."""
        return self.attributes.startswith(("s", "S"))

    @property
    def is_invalid(self) -> bool:
        return self.is_snapshot and self.attributes[4:5] in ("I", "S")

    @property
    def needs_refresh(self) -> bool:
        """A write to one of a RAID's drives failed."""
        return self.attributes[8:9] == "r" and self.is_mirrored

    @property
    def is_mirrored(self) -> bool:
        return self.attributes[:1] in "rRmM"

    @property
    def is_partial(self) -> bool:
        """A mirror's images would only repeat it."""
        return self.attributes[8:9] == "p" and self.attributes[0] not in "iIe"

    @property
    def pool_trouble(self) -> str:
        return _POOL_FLAGS.get(self.attributes[8:9], "") if self.is_thin_pool else ""

    @property
    def percents(self) -> dict[str, float]:
        return {part: float(text.replace(",", ".")) for part, text in self.figures.items() if _PERCENT.fullmatch(text)}

    @property
    def is_understood(self) -> bool:
        """Not if a flag that no rule judges is set, such as that of a RAID with mismatches."""
        state, health = self.attributes[4:5], self.attributes[8:9]
        if self.is_thin_pool and state == "a" and (not self.figures or len(self.percents) < len(self.figures)):
            return False
        return bool(self.pool_trouble) or self.is_invalid or (state in "-ahsdi" and health in "-pwsRr")


def parse_volumes(output: Output) -> list[Volume]:
    if re.search(r'\{\s*+"', output.seen):
        volumes = list(_from_json(output))
    elif re.search(DISPLAYED_POOL, output.seen, re.MULTILINE):
        volumes = list(_pools_displayed(output))
    else:
        volumes = list(_from_table(output))
    if not any(volume.is_partial for volume in volumes):
        for warning in re.findall(rf"(?m)^ *+{_LOST_DRIVE}.*", output.seen):
            output.mark_unparsed(warning)
    for volume in volumes:
        if not volume.is_understood:
            output.mark_unparsed(volume.line)
    return volumes


def _from_json(output: Output) -> Iterator[Volume]:
    for row in rows_in(output):
        if "lv_attr" in row.data:
            figures = {part: str(row.data.get(f"{part}_percent")) for part in ("data", "metadata")}
            yield Volume(f"{row.data['vg_name']}/{row.data['lv_name']}", row.data["lv_attr"], figures, row.text)


def _from_table(output: Output) -> Iterator[Volume]:
    for line in output.seen_lines():
        attributes = _ATTRIBUTES.search(line)
        names = line[: attributes.start()].split() if attributes else []
        if attributes and len(names) > 1:
            rest = line[attributes.end() :].split()[1:]
            figures = [word for word in rest if not _SIZE.fullmatch(word) and not re.match(r"[A-Za-z_/\[]", word)]
            parts = dict(zip(("data", "metadata"), figures, strict=False))
            yield Volume(f"{names[1]}/{names[0].strip('[]')}", attributes[0], parts, line)
        elif attributes or (re.search(r"\d", line) and not _REMARK.search(line)):
            output.mark_unparsed(line)


def _pools_displayed(output: Output) -> Iterator[Volume]:
    for entry in output.seen.split("--- Logical volume ---"):
        said = dict(re.findall(r"(?m)^ *+(LV Name|VG Name|Allocated pool data|Allocated metadata) *+(\S*)", entry))
        if line := re.search(f"{DISPLAYED_POOL}.*", entry, re.MULTILINE):
            data, metadata = said["Allocated pool data"], said.get("Allocated metadata", "")
            name = "/".join(said[label] for label in ("VG Name", "LV Name") if label in said)
            if not data.endswith("%"):
                output.mark_unparsed(line[0])
            yield Volume(name or "pool", "twi-a", {"data": data.rstrip("%"), "metadata": metadata.rstrip("%")}, line[0])
