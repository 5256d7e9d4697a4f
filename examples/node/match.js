// Submits a match's results to two boards, and reads a player's standings. It is safe to run twice.

import grpc from "@grpc/grpc-js";

import { connect } from "./shardboard.js";

const client = connect(process.env.SHARDBOARD_ADDRESS ?? "127.0.0.1:7400", { apiKey: process.env.SHARDBOARD_API_KEY });

for (const board of [
  { name: "kills", windows: ["PERIOD_WEEKLY"] },
  { name: "best-lap", order: "ORDER_ASC", keep: "KEEP_BEST", ties: "TIES_EARLIEST", decimals: 3 },
]) {
  await client.createBoard(board).catch((error) => {
    if (error.code !== grpc.status.ALREADY_EXISTS) throw error;
  });
}

// A repeat must have the same payload, so the time is the match's own, and not `new Date()`.
const match = {
  id: "m_55",
  endedAt: new Date("2026-10-10T18:30:00Z"),
  players: [
    { playerId: "ada", kills: "7", lap: "61.25" },
    { playerId: "bob", kills: "9", lap: "63" },
  ],
};
const eventId = match.id;
const { boards } = await client.submitToBoards({
  boards: {
    kills: { events: match.players.map(({ playerId, kills }) => ({ playerId, eventId, delta: kills })) },
    "best-lap": {
      events: match.players.map(({ playerId, lap }) => ({ playerId, eventId, value: lap, time: match.endedAt })),
    },
  },
});
for (const board of Object.keys(boards).sort()) {
  for (const { result, error } of boards[board].results) {
    console.log(`${board}: ${error ? error.message : `${result.playerId} has ${result.score}`}`);
  }
}

const views = [{ board: "kills" }, { board: "kills", window: "weekly" }, { board: "best-lap" }];
const { results } = await client.rankOnBoards({ playerId: "ada", views, mode: "MODE_EXACT" });
results.forEach(({ standing }, at) => {
  const place = standing ? `${standing.rank} of ${standing.total}` : "absent";
  console.log(`ada on ${views[at].board}, ${views[at].window ?? "all-time"}: ${place}`);
});

client.close();
