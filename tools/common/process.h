/*
 * This process, and the commands that it starts. Lists end in NULL, text lasts until the exit, and
 * a failure ends the program.
 */
#ifndef ICCL_TOOLS_PROCESS_H
#define ICCL_TOOLS_PROCESS_H

/* Both from the root, and without links. */
char *process_own_program(void);
char *process_current_folder(void);

/* How many CPUs it may use; 1 if that is not known. */
int process_cpu_count(void);

/*
 * Unsets each variable whose NAME=VALUE has one of these starts, unless it starts with `kept`,
 * which may be NULL.
 */
void process_forget_variables(const char *const *starts, const char *kept);

/* The first of the names that the earliest folder of PATH has a program for, or NULL. */
const char *process_find_in_path(const char *const *names);

/* For a child: a launcher would drain standard input, which may be the rest of a user's script. */
void process_drop_input(void);

_Noreturn void process_exec(char *const *items);
/* Returns the exit status. If `output` is not NULL, it gets both of the command's streams. */
int process_run(char *const *items, char **output);

/* As a shell reports it. */
int process_exit_status(int wait_status);

#endif
