"""What follows from Spark's settings."""

import pytest

import lockstep

MIB = 1 << 20


@pytest.mark.parametrize(
    ("master", "executor", "mebibytes"),
    [
        ("yarn", {}, 384),
        ("yarn", {"memory": "20g", "cores": "4"}, 512),
        ("yarn", {"memory": "20g", "cores": "32"}, 256),
        ("yarn", {"memoryOverhead": "4096", "cores": "2"}, 2048),
        ("yarn", {"memory": "10g", "memoryOverheadFactor": "0.5"}, 5120),
        ("k8s://cluster", {"memory": "10g"}, 4096),
        ("k8s://cluster", {"memory": "10g", "pyspark.memory": "6G", "cores": "2"}, 3072),
        ("spark://head:7077", {"memory": "8g", "cores": "4"}, 2048),
        ("local[*]", {"memory": "8g"}, 1024),
        ("local[*]", {}, None),
    ],
)
def test_eight_workers_share_their_executors_memory(master, executor, mebibytes):
    from lockstep._spark.memory import memory_budget

    settings = {f"spark.executor.{key}": value for key, value in executor.items()}
    settings["spark.master"] = master
    budget = memory_budget(settings, 8, None)
    assert (budget and budget.of_one_worker() // MIB) == mebibytes
    assert memory_budget(settings, 8, "1.5GiB").of_one_worker() == 1536 * MIB
    with pytest.raises(lockstep.BadInputError, match="max_memory: 'much' is no size"):
        memory_budget(settings, 8, "much")
