def test_the_console_answers(target):
    console = target.get_driver("ConsoleProtocol")
    console.sendline("echo $((6 * 7))")
    index, *_ = console.expect(["42", "not found"], timeout=5)
    assert index == 0
