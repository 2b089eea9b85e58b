"""Files in and out of a container, under the restricted profile."""

from tests.e2e.namespace import job, template

SCRIPT = """
. /etc/train/settings
grep -q "$level" "$TRIALYARD_PARAMS_FILE"
echo "epoch;score" >/results/metrics.csv
for epoch in 1 2 3; do
  [ "$level$epoch" != 13 ] || sleep 600
  printf "\\n$epoch;$level,$epoch" >>/results/metrics.csv
done
"""


def test_asha_by_a_file_that_a_sidecar_reads(team):
    trial = template(SCRIPT, files={"/etc/train/settings": "level=${params.level}\n"})
    team.apply(
        job(
            "files",
            trial,
            objective={"metric": "score", "mode": "max", "source": {"file": "/results/metrics.csv"}},
            parameters=[{"name": "level", "type": "choice", "values": [2, 1]}],
            search={"algorithm": "grid"},
            scheduler={"asha": {}},
            maxSteps=3,
            parallelism=1,
        )
    )

    assert team.wait("tuningjob/files", phase="Succeeded")["best"]["value"] == 2.3
    good, poor = team.trials("files").values()
    assert ([each["value"] for each in good["history"]], poor["reason"]) == ([2.1, 2.2, 2.3], "EarlyStopped")
