// A learner made from the .proto files alone. Run it with ADDRESS RUN NAME, after `npm install`.
// It tries a constant action in each slot, and is evaluated on the best.
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { connect } from "./connection.js";

const SLOTS = 32;
const [address, run, learner] = process.argv.slice(2);
const { clients, metadata } = connect(address, ["assignments", "episodes"], ["AssignmentService", "EpisodeService"]);
const [assignments, episodes] = clients;

// Opens a stream, and runs one episode in each slot under the actions that `choose` gives for the batch.
async function play(opening, choose) {
  const stream = episodes.play(metadata);
  const responses = stream[Symbol.asyncIterator]();
  async function ask(request) {
    stream.write(request);
    return (await responses.next()).value;
  }
  let batch = await ask(opening);
  if (opening.training) batch = await ask({ reset: { seeds: Array(SLOTS).fill(1) } });
  const actions = Array.from({ length: batch.slots }, (_, slot) => choose(slot, batch.actionSize));
  const bytes = Buffer.from(Float32Array.from(actions.flat()).buffer);
  const returns = Array(batch.slots).fill(0);
  let steps = 0;
  while (!batch.terminated.every((flag, slot) => flag || batch.truncated[slot])) {
    batch = await ask({ actions: bytes });
    returns.forEach((_, slot) => (returns[slot] += batch.rewards.readFloatLE(4 * slot)));
    steps += batch.slots;
  }
  const { evaluation } = await ask({ flush: {} });
  stream.end();
  await responses.next();
  return { actions, returns, steps, evaluation };
}

const request = promisify(assignments.requestAssignment.bind(assignments));
const randomAction = (_, size) => Array.from({ length: size }, () => 2 * Math.random() - 1);
for (;;) {
  const { assignment, finished } = await request({ run, learner }, metadata);
  if (finished) break;
  if (!assignment) {
    await sleep(200);
    continue;
  }
  const { taskId, round } = assignment;
  let best = { total: -Infinity };
  for (let spent = 0; spent < assignment.steps; ) {
    const tried = await play({ training: { taskIds: [taskId], slots: SLOTS, learner, run } }, randomAction);
    const total = Math.max(...tried.returns);
    if (total > best.total) best = { total, action: tried.actions[tried.returns.indexOf(total)] };
    spent += tried.steps;
  }
  const { evaluation } = await play({ examination: { taskId, learner, run, round } }, () => best.action);
  console.log(`round ${round}, task ${taskId.slice(0, 10)}: score ${evaluation.score.toFixed(2)}`);
}
assignments.close();
episodes.close();
