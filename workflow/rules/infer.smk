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
        "../../envs/jobs.yaml"
    threads: schedule.threads("infer", 16, CORES)
    resources:
        mem_mb=schedule.memory_mb("infer"),
        runtime=schedule.minutes("infer"),
        gpu=schedule.gpus("infer"),
    params:
        command=schedule.command(SCRIPTS / "infer.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
