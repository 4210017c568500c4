afterAll(() => {
  throw new Error("port stuck");
});

describe("teardown", () => {
  test("reads", () => {});
});
