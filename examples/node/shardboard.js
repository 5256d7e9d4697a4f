// A Shardboard client for Node.js, made from the .proto files when it is imported. Copy it into your project.

import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const PROTO_FOLDER = fileURLToPath(new URL("../../proto", import.meta.url));

// A rank or a count always fits in a Number. Scores are decimal strings, so they are never rounded.
const definitions = protoLoader.loadSync("shardboard/v1/leaderboards.proto", {
  includeDirs: [PROTO_FOLDER],
  longs: Number,
  enums: String,
  defaults: true,
});
const { Leaderboards } = grpc.loadPackageDefinition(definitions).shardboard.v1;

/** Has an async method for each call with one request and one reply. `stub` is for the streams. */
export function connect(address, { apiKey, credentials = grpc.credentials.createInsecure(), timeoutMs = 10_000 } = {}) {
  const stub = new Leaderboards(address, credentials);
  const metadata = new grpc.Metadata();
  if (apiKey) metadata.set("authorization", `Bearer ${apiKey}`);

  const client = { stub, close: () => stub.close() };
  for (const method of Object.values(Leaderboards.service)) {
    if (method.requestStream || method.responseStream) continue;
    const call = promisify(stub[method.originalName]).bind(stub);
    client[method.originalName] = async (request = {}) =>
      call(checked(request, method.requestType.type), metadata, { deadline: Date.now() + timeoutMs });
  }
  return client;
}

export function timestamp(date) {
  const seconds = Math.floor(date.getTime() / 1000);
  if (Number.isNaN(seconds)) throw new TypeError("the Date is invalid");
  return { seconds, nanos: (date.getTime() - seconds * 1000) * 1e6 };
}

// protobuf.js drops a field or an enum name that it does not know, and sends a Date as an empty timestamp.
// The server cannot see what was dropped, so the request is checked here. Dates become timestamps.
function checked(message, type) {
  if (message instanceof Date && type.name === "Timestamp") return timestamp(message);
  if (typeof message !== "object" || Array.isArray(message)) throw new TypeError(`${type.name} must be an object`);
  const given = Object.entries(message).filter(([, value]) => value != null);
  return mapValues(given, (value, name) => {
    const field = type.field.find((each) => each.name === name);
    if (!field) throw new TypeError(`${type.name} has no field ${name}`);
    const isMap = field.label === "LABEL_REPEATED" && !Array.isArray(value);
    if (isMap) return mapValues(Object.entries(value), (item) => checkedValue(item, mapValueField(type, field)));
    return Array.isArray(value) ? value.map((item) => checkedValue(item, field)) : checkedValue(value, field);
  });
}

function checkedValue(value, field) {
  if (field.type === "TYPE_MESSAGE") return checked(value, typeOf(field));
  if (field.type === "TYPE_ENUM") {
    const names = typeOf(field).value.map((each) => each.name);
    if (!names.includes(value)) throw new TypeError(`${field.name} must be one of ${names.join(", ")}, not ${value}`);
  }
  return value;
}

// A map is described as a list of nested messages, each with a key and a value.
function mapValueField(type, field) {
  const entry = type.nestedType.find((each) => each.name === field.typeName);
  if (!entry) throw new TypeError(`${field.name} must be an array`);
  return entry.field[1];
}

function typeOf({ typeName }) {
  return (definitions[`shardboard.v1.${typeName}`] ?? definitions[typeName]).type;
}

function mapValues(entries, convert) {
  return Object.fromEntries(entries.map(([key, value]) => [key, convert(value, key)]));
}
