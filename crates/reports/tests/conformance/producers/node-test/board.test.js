const assert = require("node:assert");
const { after, describe, it } = require("node:test");

const mode = process.env.STOP_MODE;

describe("board", () => {
  after(() => assert.notEqual(mode, "after_hook"));
  it("before", () => {});
  it("middle", async () => {
    // Lets the earlier results reach the parent process.
    await new Promise((resolve) => setTimeout(resolve, 200));
    if (mode === "exit_zero") process.exit(0);
    if (mode === "crash") process.kill(process.pid, "SIGKILL");
    assert.notEqual(mode, "mixed");
  });
  it("after", { skip: mode === "mixed" }, () => {});
});
