// Matches each traced send with its receive. Tracing adds no id to a message or notification, so matching relies on FIFO
// order: the nth send on a channel is the nth receive on that channel.

import { NOTIFICATION_OUT } from "./trace-buffer.ts";

/** The sending or receiving side of `count` flow events. The fields are described in trace-buffer.ts. */
export interface FlowEndpoint {
  readonly recordType: number;
  readonly track: number;
  readonly time: number;
  readonly channel: number;
  readonly count: number;
  readonly total: number;
}

export type FlowEvent = [
  isNotification: number,
  sendTrack: number,
  sendTime: number,
  receiveTrack: number,
  receiveTime: number,
];

/**
 * Pairs each endpoint with the sequence number on the channel of its last flow event. Several threads may use the same
 * side of a channel, so their running totals are summed.
 */
function assignSequenceNumbers(endpoints: readonly FlowEndpoint[]): [FlowEndpoint, number][] {
  const totalsByTrack = new Map<number, number>();
  let sequenceNumber = 0;
  return endpoints
    .toSorted((a, b) => a.time - b.time)
    .map((endpoint) => {
      const previousTotal = totalsByTrack.get(endpoint.track) ?? 0;
      const total = endpoint.total || previousTotal + endpoint.count;
      totalsByTrack.set(endpoint.track, total);
      sequenceNumber += total - previousTotal;
      return [endpoint, sequenceNumber];
    });
}

export function matchFlowEndpoints(endpoints: readonly FlowEndpoint[]): FlowEvent[] {
  const flows: FlowEvent[] = [];
  for (const channelEndpoints of Map.groupBy(endpoints, ({ channel }) => channel).values()) {
    const { sends = [], receives = [] } = Object.groupBy(channelEndpoints, ({ recordType }) =>
      recordType & 1 ? "receives" : "sends",
    );
    const sendsByNumber = new Map(assignSequenceNumbers(sends).map(([send, number]) => [number, send]));
    for (const [receive, lastNumber] of assignSequenceNumbers(receives)) {
      for (let number = lastNumber - Math.min(receive.count, sendsByNumber.size) + 1; number <= lastNumber; number++) {
        const send = sendsByNumber.get(number);
        if (send)
          flows.push([+(send.recordType === NOTIFICATION_OUT), send.track, send.time, receive.track, receive.time]);
      }
    }
  }
  return flows;
}
