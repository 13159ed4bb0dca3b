// The same frames before and after alignment. Each clip is one tall picture, seen through a window.

const CLIP_STEP_MS = 120;
let clipTimer = null;

function showClipFrame(index) {
  const { frames } = plane.clip;
  $("clip-slider").value = index;
  $("clip-frame").textContent = describeFrame(frames[index]);
  for (const side of ["before", "after"]) $(side).style.transform = `translateY(${(-100 * index) / frames.length}%)`;
}

function playClip(playing) {
  clearInterval(clipTimer);
  const advance = () => showClipFrame(($("clip-slider").valueAsNumber + 1) % plane.clip.frames.length);
  clipTimer = playing ? setInterval(advance, CLIP_STEP_MS) : null;
  $("play").textContent = playing ? "Pause" : "Play";
}

function loadClip() {
  playClip(false);
  $("clip").hidden = !plane.clip;
  if (!plane.clip) return;
  for (const side of ["before", "after"]) {
    $(side).src = plane.clip[side];
    $(side).parentElement.style.aspectRatio = plane.clip.aspect;
  }
  $("clip-slider").max = plane.clip.frames.length - 1;
  showClipFrame(0);
}

function setUpClip() {
  $("play").onclick = () => playClip(!clipTimer);
  $("clip-slider").oninput = () => {
    playClip(false);
    showClipFrame($("clip-slider").valueAsNumber);
  };
}
