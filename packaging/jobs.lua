-- The Lmod module of jobs. It finds the installation from its own place, PREFIX/share/jobs/modulefiles/jobs.lua.
-- If you copy this file to another directory, write the prefix here.
local prefix = myFileName():match("^(.*)/share/jobs/modulefiles/[^/]*$")
if not prefix then
  LmodError("Write the directory in which jobs is installed into " .. myFileName())
end

whatis("One command for batch jobs on Slurm, Grid Engine and PBS")
help("Start with 'jobs ls', 'jobs why' and 'jobs --help'. In scripts, write hpc-jobs.")

prepend_path("PATH", pathJoin(prefix, "bin"))
-- Without MANPATH, man finds the pages through PATH. Setting it would hide the system's own pages.
if os.getenv("MANPATH") then
  prepend_path("MANPATH", pathJoin(prefix, "share/man"))
end

-- Without this set-up, the shell would run its own builtin of the same name.
local setup = pathJoin(prefix, "share/jobs/jobs." .. myShellName())
if isFile(setup) then
  execute({ cmd = "source '" .. setup .. "'", modeA = { "load" } })
end
