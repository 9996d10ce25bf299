// Renders the HTML trace in the browser. The source text of each exported function is copied into the page, so it may
// refer only to its parameters and to browser globals.

import type { Timeline } from "./timeline.ts";

type TimeFormatter = (microseconds: number) => string;

export function renderTimeline(
  { duration, tracks, strings, flows }: Timeline,
  formatTime: TimeFormatter,
  colors: string[],
): void {
  const canvas = document.getElementById("timeline") as HTMLCanvasElement;
  const detail = document.getElementById("detail") as HTMLElement;
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const [labelWidth, axisHeight, maxVisibleFlows] = [110, 22, 400];
  const rowHeight = Math.max(6, Math.min(48, Math.floor(1600 / tracks.length)));
  const height = axisHeight + rowHeight * tracks.length;
  /** By category: the top and bottom of its bars, as fractions of the row height. */
  const bands = [
    [0.3, 0.85],
    [0.3, 0.85],
    [0.3, 0.85],
    [0.1, 0.26],
    [0.3, 0.85],
  ];
  const totalDuration = duration || 1;
  let [viewStart, viewDuration] = [0, totalDuration];
  const getPixelsPerMicrosecond = (): number => (canvas.clientWidth - labelWidth) / viewDuration;
  const convertTimeToX = (time: number): number => labelWidth + (time - viewStart) * getPixelsPerMicrosecond();
  const convertXToTime = (x: number): number => viewStart + (x - labelWidth) / getPixelsPerMicrosecond();

  function drawAxis(): void {
    const power = 10 ** Math.floor(Math.log10(viewDuration / 4));
    const step = power * (viewDuration / power > 20 ? 5 : viewDuration / power > 10 ? 2 : 1);
    const [unit, unitSize] = step >= 1e5 ? ["s", 1e6] : step >= 100 || viewStart >= 1e4 ? ["ms", 1e3] : ["µs", 1];
    for (let tick = Math.ceil(viewStart / step) * step; tick <= viewStart + viewDuration; tick += step) {
      context.fillStyle = "#e3e7ee";
      context.fillRect(convertTimeToX(tick), 0, 1, height);
      context.fillStyle = "#566072";
      context.fillText(`${Number((tick / unitSize).toPrecision(10))} ${unit}`, convertTimeToX(tick) + 4, 9);
    }
  }

  function drawTrack({ rank, thread, spans }: Timeline["tracks"][number], y: number, width: number): void {
    const pixelsPerMicrosecond = getPixelsPerMicrosecond();
    context.fillStyle = "#1c2330";
    if (rowHeight >= 12 || rank % 4 === 0)
      context.fillText(`rank ${rank}${thread ? `, thread ${thread}` : ""}`, 0, y + 0.57 * rowHeight);
    for (const [category, name, , start, spanDuration] of spans) {
      if (start > viewStart + viewDuration || start + spanDuration < viewStart) continue;
      const x = labelWidth + Math.max(0, start - viewStart) * pixelsPerMicrosecond;
      const barWidth = Math.min(width, labelWidth + (start + spanDuration - viewStart) * pixelsPerMicrosecond) - x;
      const [upper, lower] = bands[category];
      context.fillStyle = colors[category];
      context.fillRect(
        x,
        y + upper * rowHeight,
        Math.max(barWidth > 4 ? barWidth - 1 : barWidth, 0.3),
        (lower - upper) * rowHeight,
      );
      if ((lower - upper) * rowHeight < 14 || barWidth < 24 || barWidth < context.measureText(strings[name]).width + 8)
        continue;
      context.fillStyle = category < 2 ? "#fff" : "#1c2330";
      context.fillText(strings[name], x + 4, y + ((upper + lower) / 2) * rowHeight);
    }
  }

  function drawFlows(): void {
    const visibleFlows = flows.filter(([, , start, , end]) => start >= viewStart && end <= viewStart + viewDuration);
    // More than maxVisibleFlows arrows would hide the bars.
    if (visibleFlows.length > maxVisibleFlows) return;
    for (const [isNotification, sendTrack, start, receiveTrack, end] of visibleFlows) {
      const [x, y] = [convertTimeToX(end), axisHeight + (receiveTrack + 0.57) * rowHeight];
      const [fromX, fromY] = [convertTimeToX(start), axisHeight + (sendTrack + 0.57) * rowHeight];
      const angle = Math.atan2(y - fromY, x - fromX);
      context.strokeStyle = isNotification ? "#7a3fc4" : "#1c2330";
      context.beginPath();
      for (const arrowheadAngle of [-0.4, 0.4]) {
        context.moveTo(x - 7 * Math.cos(angle + arrowheadAngle), y - 7 * Math.sin(angle + arrowheadAngle));
        context.lineTo(x, y);
      }
      context.lineTo(fromX, fromY);
      context.stroke();
    }
  }

  function drawTimeline(): void {
    viewDuration = Math.min(totalDuration, Math.max(viewDuration, 0.1));
    viewStart = Math.max(0, Math.min(viewStart, totalDuration - viewDuration));
    canvas.style.height = `${height}px`;
    const width = canvas.clientWidth;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    drawAxis();
    for (const [index, track] of tracks.entries()) drawTrack(track, axisHeight + index * rowHeight, width);
    drawFlows();
  }

  function describeSpanAt(x: number, y: number): string {
    const trackPosition = (y - axisHeight) / rowHeight;
    const track = tracks[Math.floor(trackPosition)];
    const span = track?.spans.findLast(([category, , , start, spanDuration]) => {
      const isInBand = trackPosition % 1 >= bands[category][0] && trackPosition % 1 <= bands[category][1];
      return isInBand && start <= convertXToTime(x + 1) && start + spanDuration >= convertXToTime(x - 1);
    });
    if (!span) return "";
    const [, name, sourceLocation, , spanDuration] = span;
    return `rank ${track.rank}: ${strings[name]}${strings[sourceLocation] && ` at ${strings[sourceLocation]}`}, ${formatTime(spanDuration)}`;
  }

  canvas.onwheel = (event) => {
    event.preventDefault();
    const pivot = convertXToTime(event.offsetX);
    const factor = Math.max(0.1 / viewDuration, 2 ** (event.deltaY / 200));
    [viewStart, viewDuration] = [pivot - (pivot - viewStart) * factor, viewDuration * factor];
    drawTimeline();
  };
  canvas.onpointermove = (event) => {
    if (event.buttons !== 0) {
      viewStart -= event.movementX / getPixelsPerMicrosecond();
      drawTimeline();
    }
    detail.textContent = describeSpanAt(event.offsetX, event.offsetY);
  };
  canvas.ondblclick = () => {
    viewDuration = totalDuration;
    drawTimeline();
  };
  addEventListener("resize", drawTimeline);
  drawTimeline();
}

export function renderTables({ duration, tracks, traffic, waits }: Timeline, formatTime: TimeFormatter): void {
  const getElement = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;
  const rankCount = traffic.reduce((max, [source, dest]) => Math.max(max, source, dest), tracks.at(-1)?.rank ?? 0) + 1;
  getElement("summary").textContent = `${rankCount} rank${rankCount === 1 ? "" : "s"}, ${formatTime(duration)}`;

  for (const { sourceLocation, operation, count, timeByRank } of waits) {
    const sortedTimes = Object.entries(timeByRank).sort((a, b) => b[1] - a[1]);
    const total = sortedTimes.reduce((sum, [, time]) => sum + time, 0);
    const row = (getElement("waits") as HTMLTableSectionElement).insertRow();
    for (const text of [
      sourceLocation,
      operation,
      `${count}`,
      formatTime(total),
      `${formatTime(sortedTimes[0][1])} on ${sortedTimes[0][0]}`,
    ])
      row.insertCell().textContent = text;
  }

  const formatBytes = (bytes: number): string => {
    const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
    return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
  };
  const canvas = getElement("traffic") as HTMLCanvasElement;
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const margin = 28;
  const cellSize = Math.max(1, Math.min(60, Math.floor(480 / rankCount)));
  const canvasSize = margin + rankCount * cellSize;
  canvas.width = canvas.height = canvasSize * devicePixelRatio;
  canvas.style.width = `${canvasSize}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (let rank = 0; rank < rankCount; rank += Math.ceil(28 / cellSize)) {
    context.fillText(`${rank}`, margin + (rank + 0.5) * cellSize, margin / 2);
    context.fillText(`${rank}`, margin / 2, margin + (rank + 0.5) * cellSize);
  }
  context.fillStyle = "#f3f5f8";
  context.fillRect(margin, margin, rankCount * cellSize, rankCount * cellSize);
  const maxBytes = traffic.reduce((max, [, , bytes]) => Math.max(max, bytes), 0);
  for (const [source, dest, bytes] of traffic) {
    const opacity = 0.15 + 0.85 * Math.sqrt(bytes / maxBytes);
    context.fillStyle = `rgb(47 111 208 / ${opacity})`;
    context.fillRect(margin + dest * cellSize, margin + source * cellSize, cellSize, cellSize);
    context.fillStyle = opacity > 0.6 ? "#fff" : "#1c2330";
    if (cellSize >= 50)
      context.fillText(formatBytes(bytes), margin + (dest + 0.5) * cellSize, margin + (source + 0.5) * cellSize);
  }
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [source, dest] = [offsetY, offsetX].map((offset) => Math.floor((offset - margin) / cellSize));
    const bytes = traffic.find((entry) => entry[0] === source && entry[1] === dest)?.[2] ?? 0;
    getElement("cell").textContent =
      source < 0 || dest < 0 ? "" : `rank ${source} to rank ${dest}: ${formatBytes(bytes)}`;
  };
}
