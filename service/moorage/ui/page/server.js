// Asking `moorage ui`.

export async function ask(question, parameters = {}, signal = null) {
  const response = await fetch(`api/${question}?${new URLSearchParams(parameters)}`, { signal }).catch(() => {
    throw new Error("moorage ui has stopped; start it again");
  });
  const answer = await response.json().catch(() => {
    throw new Error("the server failed; see its output");
  });
  if (!response.ok) throw Object.assign(new Error(answer.error), { badMoment: answer.badMoment });
  return answer;
}

// Runs one `work` at a time. However many calls come meanwhile, one more run follows. Each call's
// promise is kept once no run is left.
export function latestOnly(work) {
  let running = null;
  let again = false;
  async function run() {
    try {
      while (again) {
        again = false;
        await work(() => again);
      }
    } finally {
      running = null;
    }
  }
  return () => {
    again = true;
    running ??= Promise.resolve().then(run);
    return running;
  };
}
