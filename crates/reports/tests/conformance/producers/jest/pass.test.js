describe("board", () => {
  test("boots", () => {});
  test("sleeps", () => {});
});
