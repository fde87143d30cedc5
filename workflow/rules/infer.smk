rule infer:
    """One shard of slides through the networks."""
    input:
        schedule.before("infer"),
    output:
        touch(receipt("infer")),
    log:
        log_file("infer"),
    benchmark:
        log_file("infer", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/histosurv.yaml"
    threads: 16
    resources:
        mem_mb=schedule.memory_mb("infer"),
        runtime=schedule.minutes("infer"),
        gpu=schedule.gpus,
    params:
        command=[PYTHON, SCRIPTS / "infer.py"],
    shell:
        "{params.command:q} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
