// Formats a timeline in Chrome's Trace Event Format, with one process per rank.

import { CATEGORIES, type Timeline } from "./timeline.ts";

/** The first bytes of the output, by which an existing file is recognized as a trace. */
export const CHROME_SIGNATURE = '{"otherData":{"writer":"mpi4ts"},';

export function formatChromeTrace({ tracks, strings, flows }: Timeline): string {
  const jsonStrings = strings.map((text) => JSON.stringify(text));
  // Viewers treat pid 0 and tid 0 as the system's idle task, and require each tid to be unique across processes.
  const trackFields = tracks.map(({ rank }, index) => `"pid":${rank + 1},"tid":${index + 1}`);
  const events: string[] = [];
  let lastId = 0;
  for (const [index, { rank, thread, spans }] of tracks.entries()) {
    const addMetadata = (name: string, args: object): number =>
      events.push(`{"ph":"M","name":"${name}",${trackFields[index]},"args":${JSON.stringify(args)}}`);
    if (thread === 0) addMetadata("process_name", { name: `rank ${rank}` });
    addMetadata("thread_name", { name: thread === 0 ? "main" : `thread ${thread}` });
    for (const [categoryIndex, name, sourceLocation, start, duration] of spans) {
      const category = CATEGORIES[categoryIndex];
      const commonFields = `"cat":"${category}","name":${jsonStrings[name]},${trackFields[index]}`;
      const args = `"args":{"at":${jsonStrings[sourceLocation]}}`;
      if (category === "epoch" || category === "await") {
        // These spans overlap each other and the calls. "X" events of one thread must nest, so async events are used.
        const asyncFields = `${commonFields},"id":${++lastId}`;
        events.push(
          `{"ph":"b",${asyncFields},"ts":${start},${args}},\n{"ph":"e",${asyncFields},"ts":${(start + duration).toFixed(3)}}`,
        );
      } else {
        events.push(`{"ph":"X",${commonFields},"ts":${start},"dur":${duration},${args}}`);
      }
    }
  }
  for (const [isNotification, sendTrack, sendTime, receiveTrack, receiveTime] of flows) {
    const name = isNotification ? "notification" : "message";
    const commonFields = `"cat":"${name}","name":"${name}","id":${++lastId}`;
    // A flow event must end in a slice, but an awaited message arrives outside any call, so an empty slice is added.
    const receiveFields = `${trackFields[receiveTrack]},"ts":${receiveTime}`;
    events.push(
      `{"ph":"s",${commonFields},${trackFields[sendTrack]},"ts":${sendTime}}`,
      `{"ph":"X","cat":"arrival","name":"${name}",${receiveFields},"dur":0}`,
      `{"ph":"f","bp":"e",${commonFields},${receiveFields}}`,
    );
  }
  return `${CHROME_SIGNATURE}"displayTimeUnit":"ns","traceEvents":[\n${events.join(",\n")}\n]}\n`;
}
