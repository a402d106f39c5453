// BullMQ's side of the benchmark. It takes the task and prints the result that workload/task.go describes.
// Completed jobs are removed at once, which is its fastest setting.
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';

const task = JSON.parse(process.env.DUEQ_BENCH_TASK);
const [host, port] = task.Addr.split(':');
const connection = { host, port: Number(port) };
const now = () => performance.timeOrigin + performance.now();
const note = 'x'.repeat(100 - JSON.stringify({ id: 'SN00000000000000000', due: Date.now(), note: '' }).length);

async function schedule() {
  const queue = new Queue('orders', { connection, defaultJobOptions: { removeOnComplete: true } });
  await queue.waitUntilReady();
  console.log();
  const start = now();
  let next = 0;
  async function caller() {
    for (let i = next++; i < task.Jobs; i = next++) {
      if (task.Rate > 0) await sleep(Math.max(start + (i * 1000) / task.Rate - now(), 0));
      const timestamp = Date.now();
      const due = task.DueAt || timestamp + task.Delay;
      const id = 'SN' + String(i).padStart(17, '0');
      await queue.add('order.close', { id, due, note }, { timestamp, delay: Math.max(due - timestamp, 0) });
    }
  }
  await Promise.all(Array.from({ length: task.Parallel }, caller));
  const seconds = (now() - start) / 1000;
  await queue.close();
  return { Seconds: seconds };
}

async function work() {
  const { promise: finished, resolve } = withResolvers();
  const lateness = [];
  let started = 0;
  let first;
  const worker = new Worker('orders', async (job) => {
    const at = now();
    if (++started === 1) first = at;
    if (lateness.length < 5000) lateness.push(at - job.data.due);
    if (started === task.Jobs) resolve((at - first) / 1000);
  }, { connection, concurrency: task.Parallel });
  await worker.waitUntilReady();
  console.log();
  const seconds = await finished;
  await worker.close();
  return { Seconds: seconds, Lateness: lateness };
}

function withResolvers() {
  let resolve;
  const promise = new Promise((r) => { resolve = r; });
  return { promise, resolve };
}

console.log(JSON.stringify(await { schedule, work }[task.Verb]()));
