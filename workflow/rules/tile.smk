rule tile:
    """One slide to its store."""
    output:
        touch(receipt("tile")),
    log:
        log_file("tile"),
    benchmark:
        log_file("tile", "tsv")
    retries: ATTEMPTS - 1
    conda:
        "../../envs/jobs.yaml"
    threads: schedule.tile_threads
    resources:
        mem_mb=schedule.memory_mb("tile"),
        runtime=schedule.minutes("tile"),
        attempt=lambda wildcards, attempt: attempt,
    params:
        command=schedule.command(SCRIPTS / "tile.py"),
    shell:
        "{params.command} {wildcards.run} {wildcards.number} {threads} {resources.attempt} > {log} 2>&1"
