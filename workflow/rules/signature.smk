rule signature:
    """One endpoint's patch models and pathomics features, fold by fold."""
    input:
        schedule.before("signature"),
    output:
        touch(receipt("signature")),
    log:
        log_file("signature"),
    benchmark:
        log_file("signature", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    threads: schedule.threads("signature", 8, CORES)
    resources:
        mem_mb=schedule.memory_mb("signature"),
        runtime=schedule.minutes("signature"),
        gpu=schedule.gpus("signature"),
    params:
        command=schedule.command(SCRIPTS / "signature.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} > {log} 2>&1"
