// A reporter for `node --test`. It writes node's own JUnit report to a file that no other run of this
// check writes, where one named in a flag would be replaced by each.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pipeline } = require("node:stream/promises");
const { junit } = require("node:test/reporters");

/** @param {Parameters<typeof junit>[0]} events */
module.exports = async function* report(events) {
  const file = path.join(__dirname, "..", `node-${process.pid}-${Date.now()}.xml`);
  await pipeline(junit(events), fs.createWriteStream(file));
  yield "";
};
