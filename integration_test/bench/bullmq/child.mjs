// BullMQ's side of the benchmark. It takes the task and prints the result that workload/task.go describes.
// Completed jobs are removed at once, which is its fastest setting.
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';

const task = JSON.parse(process.env.DUEQ_BENCH_TASK);
const [host, port] = task.Addr.split(':');
const connection = { host, port: Number(port) };
const now = () => performance.timeOrigin + performance.now();
const note = 'x'.repeat(100 - JSON.stringify({ id: 'SN00000000000000000', due: Date.now(), note: '' }).length);

const key = (i) => 'SN' + String(i).padStart(17, '0');

// arrivals returns how many ms after the start each call is made.
function arrivals() {
  const offsets = [0];
  for (let i = 1; i < task.Jobs; i++) {
    const gaps = task.Poisson ? -Math.log(1 - Math.random()) : 1;
    offsets.push(offsets[i - 1] + (gaps * 1000) / task.Rate);
  }
  return offsets;
}

// calls makes one call for each job from the task's callers, at its rate.
async function calls(call) {
  const queue = new Queue('orders', { connection, defaultJobOptions: { removeOnComplete: true } });
  await queue.waitUntilReady();
  const offsets = task.Rate > 0 ? arrivals() : null;
  console.log();
  const start = now();
  let next = 0;
  async function caller() {
    for (let i = next++; i < task.Jobs; i = next++) {
      if (offsets) await sleep(Math.max(start + offsets[i] - now(), 0));
      await call(queue, i);
    }
  }
  await Promise.all(Array.from({ length: task.Parallel }, caller));
  const seconds = (now() - start) / 1000;
  await queue.close();
  return { Seconds: seconds };
}

async function add(queue, i) {
  const timestamp = Date.now();
  const due = task.DueAt || timestamp + task.Delay + Math.floor(Math.random() * (task.Spread + 1));
  const id = key(i);
  const options = { timestamp, delay: Math.max(due - timestamp, 0) };
  if (task.Cancellable) options.jobId = id;
  await queue.add('order.close', { id, due, note }, options);
}

async function remove(queue, i) {
  if ((await queue.remove(key(i))) !== 1) throw new Error(`the job ${key(i)} was not removed`);
}

function schedule() {
  return calls(add);
}

// cancel cancels the task's jobs in random order.
function cancel() {
  const shuffled = Array.from({ length: task.Jobs }, (_, i) => i);
  for (let i = shuffled.length - 1; i > 0; i--) {
    const j = Math.floor(Math.random() * (i + 1));
    [shuffled[i], shuffled[j]] = [shuffled[j], shuffled[i]];
  }
  return calls((queue, i) => remove(queue, shuffled[i]));
}

function shop() {
  return calls(async (queue, i) => {
    await add(queue, i);
    if (i % 10 !== 0) await remove(queue, i);
  });
}

async function work() {
  const { promise: finished, resolve } = withResolvers();
  const lateness = [];
  let started = 0;
  let first;
  const worker = new Worker('orders', async (job) => {
    const at = now();
    if (++started === 1) first = at;
    if (task.AllLateness || lateness.length < 5000) lateness.push(at - job.data.due);
    if (started === task.Jobs) resolve((at - first) / 1000);
    if (task.SleepMax > 0) await sleep(task.SleepMin + Math.random() * (task.SleepMax - task.SleepMin));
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

console.log(JSON.stringify(await { schedule, cancel, shop, work }[task.Verb]()));
