from harness import lockstep, refusal, report, sets

RESTLESS = [
    "price.yaml",
    *sets(optimizer__sgd__learning_rate=0.7, epochs=12, metrics="[mse, rmse]"),
]


def fetched(epoch):
    return report("fetch", "run-1", "--epoch", epoch, "-o", "epoch.safetensors")


def test_an_epochs_checkpoint_holds_the_model_of_a_run_that_ends_there():
    keys = sets(checkpoint="{every_epochs: 3, keep: 9}", early_stopping="{patience: 99}")
    run = report("train", *RESTLESS, *keys, "--workers", 2)
    assert [checkpoint["epochs"] for checkpoint in run["checkpoints"]] == [3, 6, 9, 12]
    assert run["delivered_epoch"] < 12
    for epoch in (3, 12):
        expected = report("train", *RESTLESS, *sets(epochs=epoch), "--state", "other")
        assert [fetched(epoch)[key] for key in ("digest", "metrics")] == [
            expected[key] for key in ("digest", "metrics")
        ]
    missing = lockstep("fetch", "run-1", "--epoch", 4, "-o", "epoch.safetensors", code=1)
    assert "no checkpoint from the end of epoch 4" in missing.stderr


def test_the_best_checkpoint_outlasts_newer_ones():
    run = report("train", *RESTLESS, *sets(checkpoint="{keep_best: {monitor: val_mse}, keep: 1}"))
    best = min(run["history"], key=lambda epoch: epoch["metrics"]["val_rmse"])
    assert best["metrics"]["val_mse"] ** 0.5 == best["metrics"]["val_rmse"]
    assert [checkpoint["epochs"] for checkpoint in run["checkpoints"]] == [best["epoch"], 12]
    assert fetched(best["epoch"])["metrics"] == best["metrics"]
    unknown = sets(checkpoint__keep_best__monitor="val_auc")
    assert "checkpoint.keep_best.monitor" in refusal("check", "price.yaml", *unknown)


def test_the_end_of_a_run_overtakes_no_checkpoint(cluster):
    cluster.add_workers(1)
    keys = sets(steps_per_epoch=1, epochs=3, checkpoint="{every_epochs: 1, keep: 9}")
    for _ in range(5):
        run = cluster.report("submit", "price.yaml", *keys, "--wait")
        assert [checkpoint["epochs"] for checkpoint in run["checkpoints"]] == [1, 2, 3]
