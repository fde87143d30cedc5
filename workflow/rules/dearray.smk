rule dearray:
    """One microarray's cores, and whose each is."""
    input:
        schedule.before("dearray"),
    output:
        touch(receipt("dearray")),
    log:
        log_file("dearray"),
    benchmark:
        log_file("dearray", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    resources:
        mem_mb=schedule.memory_mb("dearray"),
        runtime=schedule.minutes("dearray"),
    params:
        command=schedule.command(SCRIPTS / "dearray.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
