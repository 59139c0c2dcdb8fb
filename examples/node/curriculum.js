// A learner of a curriculum. Run it with ADDRESS RUN BATCHES, beside `coevo teach --space ../curricula/sums.toml`.
// It stands in for a model that can add so many columns, and learns from sums that are just beyond that.
import { promisify } from "node:util";
import { connect } from "./connection.js";

const [address, run, batches] = process.argv.slice(2);
const { clients, metadata } = connect(address, ["trials"], ["TrialService"]);
const [service] = clients;
const ask = promisify(service.askTrials.bind(service));
const tell = promisify(service.tellTrials.bind(service));

let skill = 2;
function attempt({ digits, terms }) {
  const columns = digits * (terms - 1);
  if (columns > skill && columns < 2 * skill) skill += 0.05;
  return columns <= skill ? 1 : 0;
}

let total = 0;
for (let batch = 0; batch < Number(batches); batch++) {
  const { trials } = await ask({ run, count: 16 }, metadata);
  const reports = trials.map(({ id, parameters }) => ({ id, episodeReturn: attempt(JSON.parse(parameters)) }));
  ({ total } = await tell({ run, reports }, metadata));
}
console.log(`${total} results are stored`);
service.close();
