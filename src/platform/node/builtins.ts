// Node's own functions and classes that the portable layers use as they are.

export { pathToFileURL } from "node:url";
export { inspect, types } from "node:util";
export { Deserializer, Serializer } from "node:v8";
