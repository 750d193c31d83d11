"""Ctrl-C during a call."""

import os
import signal
import threading
import time
import unittest
from collections.abc import Callable
from typing import Any

import flatir
import numpy as np
from numpy.typing import NDArray

# Each sets flags[0], and if flags[1] is set then never ends. Else it sets flags[2].
SCRIPT = """
Flags = T.Tensor((3,), T.int32)

@T.function
def on_host(flags: Flags):
    flags[0] = 1
    while flags[1] == 1:
        pass
    flags[2] = 7

@T.function
def in_last_block(flags: Flags):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=64, block=1))
    if T.cuda.block_idx("x") == 63:
        flags[0] = 1
        x: T.uint32 = T.uint32(flags[1])
        while x != 0:
            x = x * 3
        flags[2] = 7

@T.function
def among_blocks_that_communicate(flags: Flags):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=2, block=1))
    if T.cuda.block_idx("x") == 1:
        flags[0] = 1
        while T.cuda.atomic_add(T.address_of(flags[1]), 0) == 1:
            pass
        flags[2] = 7

@T.function
def in_many_launches(flags: Flags):
    for _ in range(2000000000):
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
            flags[0] = 1
        if flags[1] == 0:
            break
    flags[2] = 7
"""


def compiled(name: str, **options: Any) -> flatir.Executable:
    return flatir.compile(flatir.parse(SCRIPT)[name], device="sim", max_steps=2**60, **options)


def signal_once_started(flags: NDArray[np.int32]) -> None:
    def wait_and_signal() -> None:
        while flags[0] == 0:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait_and_signal, daemon=True).start()


class Signals(unittest.TestCase):
    def handle_with(self, handler: Callable[..., object]) -> None:
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))

    def setUp(self) -> None:
        # A process that was started in the background ignores the signal.
        self.handle_with(signal.default_int_handler)

    def interrupt_and_call_again(self, function: flatir.Executable) -> None:
        flags = np.array([0, 1, 0], np.int32)
        signal_once_started(flags)
        with self.assertRaises(KeyboardInterrupt):
            function(flags)
        self.assertEqual(flags[2], 0)
        flags[1] = 0
        function(flags)
        self.assertEqual(flags[2], 7)

    def test_ctrl_c_stops_a_call_and_the_next_one_works(self) -> None:
        for name in flatir.parse(SCRIPT):
            for check in False, True:
                with self.subTest(name, check=check):
                    self.interrupt_and_call_again(compiled(name, check=check))

    def test_ctrl_c_skips_the_remaining_seeds(self) -> None:
        flags = np.array([0, 1, 0], np.int32)
        function = compiled("in_last_block", seeds=2**32 - 1)
        signal_once_started(flags)
        self.assertRaises(KeyboardInterrupt, function, flags)

    def test_ctrl_c_stops_a_wait_for_the_call_of_another_thread(self) -> None:
        function = compiled("on_host")
        flags = np.array([0, 1, 0], np.int32)
        other = threading.Thread(target=function, args=[flags], daemon=True)
        other.start()
        while flags[0] == 0:
            time.sleep(0.001)
        with self.assertRaises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            function(np.zeros(3, np.int32))
        flags[1] = 0
        other.join()
        self.assertEqual(flags[2], 7)

    def test_a_handler_that_returns_lets_the_call_go_on(self) -> None:
        flags = np.array([0, 1, 0], np.int32)
        self.handle_with(lambda *_: flags.put(1, 0))
        signal_once_started(flags)
        compiled("on_host")(flags)
        self.assertEqual(flags[2], 7)

    def test_a_handler_cannot_call_the_module_that_it_interrupts(self) -> None:
        function = compiled("on_host")
        flags = np.array([0, 1, 0], np.int32)
        self.handle_with(lambda *_: function(np.zeros(3, np.int32)))
        signal_once_started(flags)
        self.assertRaisesRegex(flatir.Error, "a signal handler cannot call", function, flags)
