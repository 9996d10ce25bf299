// Formats a timeline as a self-contained HTML page. Strings from the user's program are embedded only as escaped JSON, and
// are never parsed as markup.

import { renderTables, renderTimeline } from "./page-script.ts";
import type { Timeline } from "./timeline.ts";

/** The first bytes of the output, by which an existing file is recognized as a trace. */
export const PAGE_SIGNATURE = "<!doctype html><title>mpi4ts trace</title>";

const STYLE = `
body { font: 14px/1.4 system-ui, sans-serif; color: #1c2330; background: #fff; margin: 20px 24px }
h1 { font-size: 19px; margin: 0 } h2 { font-size: 15px; margin: 18px 0 6px } p { color: #566072; margin: 4px 0 }
canvas { display: block } #timeline { width: 100%; cursor: grab; touch-action: pan-y }
#detail, #cell { min-height: 1.4em; color: inherit }
#totals { display: flex; flex-wrap: wrap; gap: 0 48px } #totals > :last-child { flex: 1 }
table { border-collapse: collapse; width: 100% } th { color: #566072; font-weight: 500 }
td, th { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e3e7ee; font-variant-numeric: tabular-nums }
td:nth-child(-n+2), th:nth-child(-n+2) { text-align: left }
i { display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 14px }`;

/** In the order of CATEGORIES. */
const COLORS = { call: "#2f6fd0", wait: "#e2622b", await: "#e5b022", epoch: "#9fd0b4", omitted: "#dfe3ea" };

function formatTime(microseconds: number): string {
  const [unit, unitSize] = microseconds >= 1e6 ? ["s", 1e6] : microseconds >= 1e3 ? ["ms", 1e3] : ["µs", 1];
  return `${Number((microseconds / unitSize).toPrecision(3))} ${unit}`;
}

export function formatHtmlPage(timeline: Timeline): string {
  const legend = Object.entries(COLORS).map(([name, color]) => `<i style="background:${color}"></i>${name}`);
  return `${PAGE_SIGNATURE}
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>${STYLE}</style>
<h1>mpi4ts trace</h1><p id="summary"></p>
<h2>Timeline</h2><p>Scroll to zoom, drag to pan, double-click to reset.${legend.join("")}</p>
<canvas id="timeline"></canvas><p id="detail"></p>
<div id="totals">
<section><h2>Traffic</h2><p>Bytes by source rank (row) and destination rank (column).</p><canvas id="traffic"></canvas><p id="cell"></p></section>
<section><h2>Time spent waiting</h2><table><thead><tr><th>Line<th>Call<th>Count<th>All ranks<th>Maximum per rank<tbody id="waits"></table></section>
</div>
<script id="data" type="application/json">${JSON.stringify(timeline).replaceAll("<", "\\u003c")}</script>
<script>
const timeline = JSON.parse(document.getElementById("data").textContent);
const formatTime = ${formatTime};
(${renderTimeline})(timeline, formatTime, ${JSON.stringify(Object.values(COLORS))});
(${renderTables})(timeline, formatTime);
</script>
`;
}
