// A FIFO queue per key. Dequeuing takes amortized constant time at any queue length, unlike `Array.prototype.shift`.

export class QueueMap<T> {
  private readonly queues = new Map<number, { items: T[]; head: number }>();

  enqueue(key: number, item: T): void {
    const queue = this.queues.get(key);
    if (queue) queue.items.push(item);
    else this.queues.set(key, { items: [item], head: 0 });
  }

  peek(key: number): T | undefined {
    const queue = this.queues.get(key);
    return queue?.items[queue.head];
  }

  dequeue(key: number): T | undefined {
    const queue = this.queues.get(key);
    if (queue === undefined) return undefined;
    const item = queue.items[queue.head++];
    if (queue.head === queue.items.length) this.queues.delete(key);
    else if (2 * queue.head > queue.items.length)
      this.queues.set(key, { items: queue.items.slice(queue.head), head: 0 });
    return item;
  }

  /** Returns the oldest item of each queue. */
  peekAll(): T[] {
    return Array.from(this.queues.values(), ({ items, head }) => items[head]);
  }
}
