describe("mixed", () => {
  test("passes", () => {});
  test("fails", () => expect(2 + 2).toBe(5));
  test.skip("skips", () => {});
  test.todo("todo");
  test("hangs", () => new Promise(() => {}), 100);
});
