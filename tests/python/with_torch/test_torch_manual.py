"""The examples of docs/pytorch.md and docs/migrating.md run as they are written."""

import runpy
from pathlib import Path

import torch
from harness import report
from python_cases import examples_of, run_script


def test_the_guide_s_examples_run():
    stdout, _ = run_script("\n".join([*examples_of("pytorch"), "print(rated.digest)"]))
    lines = stdout.splitlines()
    assert float(lines[0].split()[0]) > 0.95 and lines[1] == "(3,)"
    assert report("train", "ratings-job")["digest"] == lines[2]


def test_what_takes_the_place_of_a_ddp_script():
    net, script = examples_of("migrating", "PyTorch's DDP")
    Path("net.py").write_text(net)
    run_script(script)
    made = runpy.run_path("net.py")
    module, (x, y) = made["make_module"]().eval(), made["make_dataset"]().tensors
    module.load_state_dict(torch.load("weights.pt"))
    assert (module(x).argmax(1) == y).float().mean() > 0.95
