rule report:
    """The provenance and the report."""
    input:
        schedule.before("report"),
    output:
        touch(receipt("report")),
    log:
        log_file("report"),
    benchmark:
        log_file("report", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    resources:
        mem_mb=schedule.memory_mb("report"),
        runtime=schedule.minutes("report"),
    params:
        command=schedule.command(SCRIPTS / "report.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
