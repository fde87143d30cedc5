rule folds:
    """One endpoint's folds."""
    input:
        schedule.before("folds"),
    output:
        touch(receipt("folds")),
    log:
        log_file("folds"),
    benchmark:
        log_file("folds", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    resources:
        mem_mb=schedule.memory_mb("folds"),
        runtime=schedule.minutes("folds"),
    params:
        command=schedule.command(SCRIPTS / "folds.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"


rule survival:
    """One endpoint's estimates and models."""
    input:
        schedule.before("survival"),
    output:
        touch(receipt("survival")),
    log:
        log_file("survival"),
    benchmark:
        log_file("survival", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    resources:
        mem_mb=schedule.memory_mb("survival"),
        runtime=schedule.minutes("survival"),
    params:
        command=schedule.command(SCRIPTS / "survival.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
