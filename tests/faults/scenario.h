/* Programs that must end well whichever request is refused. Each is run once in a process. */
#ifndef BOBBIN_TESTS_FAULTS_SCENARIO_H
#define BOBBIN_TESTS_FAULTS_SCENARIO_H

/* Uses every feature, and checks that each accepted task ended once and that nothing is left. */
void use_everything(void);
/* Posts tasks that need a thread each, ends the fault, and submits nothing more: they must run by themselves. */
void post_and_leave_alone(void);
/* The shared pool is made on first use, and a failure then must not be for good. */
void use_shared_pool_twice(void);
/* A post has no record until it has a child. */
void give_posts_children(void);
/* The only worker waits for a member under posts, which need records to be set aside. A stall ends the fault. */
void dig_under_posts(void);
/* A trace that cannot be made or written must not cost the pool anything. */
void trace_by_variable(void);

#endif
