rule train:
    """One model that the config names by its recipe."""
    output:
        touch(receipt("train")),
    log:
        log_file("train"),
    benchmark:
        log_file("train", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    threads: schedule.threads("train", 16, CORES)
    resources:
        mem_mb=schedule.memory_mb("train"),
        runtime=schedule.minutes("train"),
        gpu=schedule.gpus("train"),
    params:
        command=schedule.command(SCRIPTS / "train.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
