"""usage: python bench/chart.py

Draws docs/performance.svg from the first table of docs/performance.md.
"""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
LEFT, SCALE, ROW = 170, 2.8, 34

table = (DOCS / "performance.md").read_text().split("|---", 1)[1].split("\n\n")[0]
rows = re.findall(r"^\| (.+?) \| ([\d.]+) \| ([\d.]+) \((\w+)\)", table, re.M)
parts = [
    f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{ROW * len(rows) + 44}" style="font: 12px sans-serif">',
    '<rect width="100%" height="100%" fill="white"/>',
    '<text x="10" y="20" font-weight="bold">First pass in MB/s. Peers give ids only.</text>',
]
for index, (case, ours, theirs, peer) in enumerate(rows):
    top = 36 + ROW * index
    parts.append(f'<text x="{LEFT - 8}" y="{top + 17}" text-anchor="end">{case}</text>')
    for y, speed, name, colour in ((top, ours, "spanloom", "#1f6fb2"), (top + 14, theirs, peer, "#aaa")):
        width = round(float(speed) * SCALE)
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="13" fill="{colour}"/>')
        parts.append(f'<text x="{LEFT + width + 5}" y="{y + 11}">{speed} {name}</text>')
(DOCS / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))
