// Two processes share a buffer and an event. The memory outlasts its maker, whose death ends a wait for its event.
// gpus: gfx1030
// finding: not-done
// prints: has ended before its stream reached the event
// prints: sharing is right
#include "check.h"
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

const int COUNT = 64;
struct Handles { hipIpcMemHandle_t memory; hipIpcEventHandle_t event; };

__global__ void add(int *data, int amount) { data[threadIdx.x] += amount * threadIdx.x; }

int be_maker(int to_user, int from_user) {
  Handles handles;
  int *data;
  hipEvent_t event;
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMalloc(&data, COUNT * sizeof(int)));
  OK(hipMemset(data, 0, COUNT * sizeof(int)));
  // What was written before the memory is shared stays.
  add<<<1, COUNT, 0, stream>>>(data, 1);
  OK(hipIpcGetMemHandle(&handles.memory, data));
  OK(hipEventCreateWithFlags(&event, hipEventDisableTiming | hipEventInterprocess));
  OK(hipIpcGetEventHandle(&handles.event, event));
  OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) { usleep(100000); }, nullptr, 0));
  add<<<1, COUNT, 0, stream>>>(data, 10);
  OK(hipEventRecord(event, stream));
  EXPECT(write(to_user, &handles, sizeof handles) == sizeof handles);

  char turn;
  int last;
  EXPECT(read(from_user, &turn, 1) == 1);
  OK(hipMemcpy(&last, data + COUNT - 1, sizeof last, hipMemcpyDeviceToHost));
  EXPECT(last == 111 * (COUNT - 1));
  // This record is never reached.
  OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) { sleep(1000); }, nullptr, 0));
  OK(hipEventRecord(event, stream));
  EXPECT(write(to_user, &turn, 1) == 1);
  return pause();
}

int main() {
  int up[2], down[2];
  EXPECT(pipe(up) == 0 && pipe(down) == 0);
  pid_t maker = fork();
  if (maker == 0) return prctl(PR_SET_PDEATHSIG, SIGKILL) || be_maker(up[1], down[0]);
  close(up[1]);
  Handles handles;
  EXPECT(read(up[0], &handles, sizeof handles) == sizeof handles);
  int *data;
  hipEvent_t event;
  OK(hipIpcOpenMemHandle((void **)&data, handles.memory, hipIpcMemLazyEnablePeerAccess));
  OK(hipIpcOpenEventHandle(&event, handles.event));
  OK(hipStreamWaitEvent(nullptr, event, 0));
  int seen[COUNT];
  OK(hipMemcpy(seen, data, sizeof seen, hipMemcpyDeviceToHost));
  for (int at = 0; at < COUNT; at++) EXPECT(seen[at] == 11 * at);
  add<<<1, COUNT>>>(data, 100);
  OK(hipDeviceSynchronize());

  char turn = 0;
  EXPECT(write(down[1], &turn, 1) == 1 && read(up[0], &turn, 1) == 1);
  EXPECT(hipEventQuery(event) == hipErrorNotReady);
  EXPECT(kill(maker, SIGKILL) == 0 && wait(nullptr) == maker);
  OK(hipMemcpy(seen, data, sizeof seen, hipMemcpyDeviceToHost));
  for (int at = 0; at < COUNT; at++) EXPECT(seen[at] == 111 * at);
  OK(hipIpcCloseMemHandle(data));
  EXPECT(hipIpcOpenMemHandle((void **)&data, handles.memory, hipIpcMemLazyEnablePeerAccess) != hipSuccess);
  EXPECT(hipEventSynchronize(event) != hipSuccess);
  puts("sharing is right");
}
