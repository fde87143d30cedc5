rule measure:
    """Each stale slide's measures, overlay and QuPath file, on Dask."""
    input:
        schedule.before("measure"),
    output:
        touch(receipt("measure")),
    log:
        log_file("measure"),
    benchmark:
        log_file("measure", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    threads: 8
    resources:
        mem_mb=schedule.memory_mb("measure"),
        runtime=schedule.minutes("measure"),
    params:
        command=schedule.command(SCRIPTS / "measure.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"


rule cohort:
    """The slide and patient tables."""
    input:
        schedule.before("cohort"),
    output:
        touch(receipt("cohort")),
    log:
        log_file("cohort"),
    benchmark:
        log_file("cohort", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    resources:
        mem_mb=schedule.memory_mb("cohort"),
        runtime=schedule.minutes("cohort"),
    params:
        command=schedule.command(SCRIPTS / "cohort.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
