// Calls a coordinator through @grpc/grpc-js, and prints what it saw as JSON for test_node.py to judge.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const root = new URL("../../../../", import.meta.url);
const require = createRequire(new URL("examples/node/", root));
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [address, key, caFile] = process.argv.slice(2);
const includeDirs = [fileURLToPath(new URL("proto", root))];
const definition = loader.loadSync("shardboard/v1/leaderboards.proto", { includeDirs, longs: Number });
const { Leaderboards } = grpc.loadPackageDefinition(definition).shardboard.v1;
const credentials = caFile ? grpc.credentials.createSsl(readFileSync(caFile)) : grpc.credentials.createInsecure();
const connect = (options) => new Leaderboards(address, credentials, { "grpc.enable_http_proxy": 0, ...options });
const client = connect({ "grpc.keepalive_time_ms": 20, "grpc.keepalive_timeout_ms": 60_000 });
const gzipping = connect({ "grpc.default_compression_algorithm": grpc.compressionAlgorithms.gzip });
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${key}`);

const failure = (error) => [grpc.status[error.code], error.details, error.metadata.get("shardboard-code")];
const call = (method, request, { through = client, sent = metadata, ...options } = {}) =>
  new Promise((resolve) =>
    through[method](request, sent, options, (error, answer) => resolve(error ? failure(error) : answer)),
  );

async function exchange(stream, requests) {
  const answers = stream.toArray();
  for (const request of requests) if (!stream.write(request)) await once(stream, "drain");
  stream.end();
  return answers;
}

const board = "b";
const players = Array.from({ length: 2_000 }, (_, n) => `p${n}`);
const seen = {};

await call("createBoard", { name: board, shards: 1 });
const events = players.map((playerId, n) => ({ board, event: { playerId, value: `${n}` } }));
seen.submitStream = (await exchange(client.submitStream(metadata), events)).map(({ result }) => result.score);
const ranks = await Promise.all(players.slice(0, 300).map((playerId) => call("rank", { board, playerId })));
seen.ranks = ranks.map(({ standing }) => standing.rank);
seen.export = (await client.export({ board }, metadata).toArray()).flatMap(({ entries }) => entries).length;
seen.compressed = (await call("ranks", { board, playerIds: players }, { through: gzipping })).results.length;

const watcher = client.watchTop({ board, limit: 1 }, metadata);
await once(watcher, "data");
const changed = once(watcher, "data");
seen.submit = (await call("submit", { board, event: { playerId: "é🎮", value: "5000" } })).score;
seen.watched = (await changed)[0].entries[0].playerId;
const cancelled = once(watcher, "error");
watcher.cancel();
seen.cancelled = failure((await cancelled)[0])[0];

seen.notFound = await call("getBoard", { board: "other" });
seen.noKey = (await call("getBoard", { board }, { sent: new grpc.Metadata() }))[0];
seen.tooLarge = (await call("rank", { board, playerId: "x".repeat(2 ** 24) }))[0];
seen.deadline = (await call("doctor", {}, { deadline: Date.now() + 300 }))[0];
seen.afterwards = (await call("rank", { board, playerId: "é🎮" })).standing.rank;

console.log(JSON.stringify(seen));
client.close();
gzipping.close();
