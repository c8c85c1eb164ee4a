// Every Node process of a check loads this. If the process is a test runner, it is given the flags
// that make it report each test. To mocha, this file is also the reporter.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { createRequire } = require("node:module");

/** @typedef {{files: string[] | null, namePattern: string | null}} Pick */

/** @returns {string} A file that no other run of this check writes. */
function reportPath() {
  return path.join(__dirname, "..", `node-${process.pid}-${Date.now()}.json`);
}

/**
 * @param {string} runner
 * @param {Pick} pick
 * @returns {string[]}
 */
function flagsFor(runner, pick) {
  if (runner === "mocha") {
    const filter = pick.namePattern ? ["--grep", pick.namePattern] : [];
    return ["--no-bail", "--reporter", __filename, ...filter];
  }
  const flags =
    runner === "vitest"
      ? ["--reporter=default", "--reporter=json", `--outputFile.json=${reportPath()}`]
      : ["--ci", "--bail=0", "--json", `--outputFile=${reportPath()}`];
  // vitest refuses an option that is given twice.
  const given = (/** @type {RegExp} */ option) => process.argv.some((argument) => option.test(argument));
  if (pick.namePattern && !given(/^(-t$|--testNamePattern)/)) {
    flags.push("-t", pick.namePattern);
  }
  // In a workspace, most packages have none of the picked files.
  if (pick.files?.length) {
    const project = process.env.RALPH_CHECK_FOLDER ?? "";
    flags.push(...pick.files.map((file) => path.join(project, file)));
    if (!given(/^--pass-?with-?no-?tests/i)) {
      flags.push("--passWithNoTests");
    }
  }
  return flags;
}

function instrument() {
  const program = /[/](vitest|jest|_?mocha)(?:[.]m?js)?$/.exec(process.argv[1] ?? "");
  const wishes = process.env.RALPH_PICK;
  if (!program || !wishes || /^(bench|init|list|--version|--help)$/.test(process.argv[2] ?? "")) {
    return;
  }
  // A test may start a runner of its own, which must be left as it is.
  delete process.env.RALPH_PICK;
  const hasFlags = process.argv.some((argument) => argument.includes(path.dirname(__dirname)));
  if (!hasFlags) {
    process.argv.push(...flagsFor(program[1].replace("_", ""), JSON.parse(wishes)));
  }
}

/**
 * @typedef {object} MochaTest
 * @property {string} title
 * @property {string} [file]
 * @property {() => string[]} titlePath
 */

/** Prints what mocha usually prints, and writes a report in Jest's format. */
class MochaReporter {
  /**
   * @param {import("node:events").EventEmitter} run
   * @param {unknown} options
   */
  constructor(run, options) {
    const { reporters } = createRequire(fs.realpathSync(process.argv[1]))("mocha");
    new reporters.Spec(run, options);

    /** @type {object[]} */
    const testResults = [];
    for (const [event, status] of Object.entries({ pass: "passed", fail: "failed", pending: "pending" })) {
      run.on(event, (/** @type {MochaTest} */ test) => {
        const result = { ancestorTitles: test.titlePath().slice(0, -1), title: test.title, status };
        testResults.push({ name: test.file ?? "", status, assertionResults: [result] });
      });
    }
    run.on("end", () => fs.writeFileSync(reportPath(), JSON.stringify({ testResults })));
  }
}

instrument();
module.exports = MochaReporter;
